// Test files share a process and its packages. Each gets rundiff's own modules anew, with no state or mock left in them.
import { vi } from 'vitest';

vi.doUnmock('../../agent-uploader/delivery/wake.ts');
vi.resetModules();
