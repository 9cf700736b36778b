import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, RundiffError } from '../../shared/errors.ts';

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 600_000;

/** A failure that may pass. Any other error is a refusal, and is not tried again. */
export class Setback extends RundiffError {
  readonly retryAfterMs: number;

  constructor(code: string, message: string, options: { cause?: unknown; retryAfter?: string | null } = {}) {
    super('unavailable', code, message, { cause: options.cause });
    this.retryAfterMs = millisecondsOf(options.retryAfter);
  }
}

export const isSetback = (error: unknown): boolean => error instanceof Setback;

/** The header is seconds or a date. */
function millisecondsOf(retryAfter: string | null | undefined): number {
  if (!retryAfter) return 0;
  const wait = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return Math.min(Math.max(wait || 0, 0), LONGEST_RETRY_AFTER_MS);
}

export const isBusyStatus = (status: number): boolean => status === 408 || status === 429 || status >= 500;

export const mayPass = (error: unknown): error is RundiffError =>
  error instanceof Setback || hasCode(error, 'disk_full');

export interface Retrying {
  signal: AbortSignal;
  onSetback(error: RundiffError): void;
  /** A number that grows whenever something gets through. The pauses then start short again. */
  headway(): number;
}

/** The one layer that retries. An attempt starts from what is confirmed, and asks for fresh URLs. */
export async function retrying(attempt: () => Promise<void>, { signal, onSetback, headway }: Retrying): Promise<void> {
  for (let ceiling = FIRST_PAUSE_MS; ; ceiling = Math.min(ceiling * 2, LONGEST_PAUSE_MS)) {
    const before = headway();
    try {
      signal.throwIfAborted();
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (!mayPass(error)) throw error;
      onSetback(error);
      if (headway() > before) ceiling = FIRST_PAUSE_MS;
      const asked = error instanceof Setback ? error.retryAfterMs : 0;
      await sleep(asked + ceiling * (0.5 + Math.random() / 2), undefined, { signal });
    }
  }
}
