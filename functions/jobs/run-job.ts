import { RundiffError } from '../../shared/errors.ts';
import type { Services } from '../services.ts';

/** What the verify function, or the local server, does with a job. */
export async function runJob(_services: Services, _job: unknown): Promise<void> {
  throw new RundiffError('failed', 'unknown_job', 'This release does not know that job. Upgrade the service.');
}
