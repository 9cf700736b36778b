import { messageOf, RundiffError } from '../errors.ts';
import type { ObjectId } from '../ids.ts';

/** Bytes that are not what they claim to be. `what` completes "Git data is damaged:". */
export function damaged(what: string, cause?: unknown): RundiffError {
  return new RundiffError(
    'corrupt',
    'corrupt_bundle',
    `Git data is damaged: ${what}. Push it again, or restore the stored object from an earlier version.`,
    { cause },
  );
}

/** The `what` that `damaged` was given. */
export const damageIn = (error: unknown): string | undefined =>
  /^Git data is damaged: (.*)\. Push it again/.exec(messageOf(error))?.[1];

export function missingObject(id: ObjectId): RundiffError {
  return new RundiffError(
    'not_found',
    'missing_object',
    `The object ${id} is not stored. Run \`rundiff push\` on the machine that took the checkpoint.`,
  );
}

/** Sound bytes that ask for more time or memory than honest ones ever do. */
export function tooMuchWork(message: string): RundiffError {
  return new RundiffError('over_limit', 'limit_exceeded', message);
}
