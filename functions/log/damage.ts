import { RundiffError } from '../../shared/errors.ts';

export function damagedObject(key: string, fault: string, cause?: unknown): RundiffError {
  const message = `The stored object ${key} ${fault}. Restore it from an earlier version or a backup.`;
  return new RundiffError('corrupt', 'corrupt_bundle', message, { cause });
}
