import { RundiffError } from '../../shared/errors.ts';

/** The caller asked in a way that can never work. */
export function usageError(message: string): RundiffError {
  return new RundiffError('invalid', 'usage', message);
}
