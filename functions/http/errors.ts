import { type ErrorKind, RundiffError } from '../../shared/errors.ts';

const STATUS_OF_KIND = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  over_limit: 413,
  corrupt: 500,
  failed: 500,
  unavailable: 503,
} as const satisfies Record<ErrorKind, number>;

const HEADERS_OF_KIND: Partial<Record<ErrorKind, Record<string, string>>> = {
  unauthenticated: { 'www-authenticate': 'Bearer' },
  unavailable: { 'retry-after': '1' },
};

export interface ErrorAnswer {
  status: number;
  headers: Record<string, string>;
  body: { error: string; code: string };
}

/** The one place where a failure becomes a status. What was not foreseen says nothing of its cause. */
export function errorAnswer(error: unknown): ErrorAnswer {
  if (!(error instanceof RundiffError)) {
    const message = "The service failed unexpectedly. Look for this answer's X-Request-Id in its log.";
    return { status: 500, headers: {}, body: { error: message, code: 'internal_error' } };
  }
  const { kind, code, message } = error;
  return { status: STATUS_OF_KIND[kind], headers: HEADERS_OF_KIND[kind] ?? {}, body: { error: message, code } };
}
