// Tests run the service and the library in their own process, where the command line's guard is not.
import { afterAll } from 'vitest';
import { keepThreadPoolAwake } from '../../agent-uploader/cli/thread-pool.ts';

const timer = keepThreadPoolAwake();
afterAll(() => clearInterval(timer));
