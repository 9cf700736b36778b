/** What sort of failure it is. The kind alone decides the HTTP status and the exit code. */
export type ErrorKind =
  | 'invalid'
  | 'unauthenticated'
  | 'forbidden'
  | 'not_found'
  | 'conflict'
  | 'over_limit'
  | 'corrupt'
  | 'unavailable'
  | 'failed';

/** A failure that a user can act on: `code` is stable, and `message` ends with the next step where there is one. */
export class RundiffError extends Error {
  override readonly name = 'RundiffError';

  constructor(
    readonly kind: ErrorKind,
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Whether `error` carries one of these codes, be it rundiff's or the system's (`ENOENT`). */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return typeof error === 'object' && error !== null && 'code' in error && codes.includes(String(error.code));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
