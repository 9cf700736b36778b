import type { KeyList } from '../../shared/api/keys.ts';
import type { Call } from '../../shared/client/transport.ts';
import { hasCode, type RundiffError } from '../../shared/errors.ts';
import { type PublicKey, parsePublicKey } from '../../shared/signing.ts';
import { type Connection, callApi } from '../delivery/api.ts';
import { retrying } from '../delivery/retry.ts';
import { requireService, type Settings } from '../settings/settings.ts';

const STALL_SECONDS = 60;
/** In a row, with nothing getting through. */
const MOST_SETBACKS = 4;

/** The service, for commands that make many requests and should outlast a short outage. */
export class Remote {
  readonly connection: Connection;
  private readonly access: { url: string; token: string };
  private published: Promise<PublicKey[]> | undefined;

  constructor(settings: Settings, signal: AbortSignal = new AbortController().signal) {
    this.access = requireService(settings);
    this.connection = { signal, stallSeconds: STALL_SECONDS };
  }

  /** Tries again after a failure that may pass. `headway` grows whenever something gets through. */
  async persist(attempt: () => Promise<void>, headway: () => number = () => 0): Promise<void> {
    let [setbacks, reached] = [0, headway()];
    const onSetback = (error: RundiffError): void => {
      setbacks = headway() > reached ? 1 : setbacks + 1;
      reached = Math.max(reached, headway());
      if (setbacks > MOST_SETBACKS || hasCode(error, 'disk_full', 'corrupt_bundle')) throw error;
    };
    await retrying(attempt, { signal: this.connection.signal, onSetback, headway });
  }

  /** For requests that are safe to repeat. */
  async call<Answer>(path: string, field: keyof Answer & string, call: Call = {}): Promise<Answer> {
    let answer: Answer | undefined;
    await this.persist(async () => {
      answer = await callApi<Answer>({ ...this.connection, ...this.access }, path, field, call);
    });
    return answer as Answer;
  }

  async *pages<Answer extends { next_cursor: string | null }>(
    path: string,
    query: Call['query'],
  ): AsyncGenerator<Answer> {
    let cursor: string | null = null;
    do {
      const page: Answer = await this.call<Answer>(path, 'next_cursor', { query: { ...query, cursor } });
      yield page;
      cursor = page.next_cursor;
    } while (cursor);
  }

  /** Every key that the service has signed with, by its own account. */
  keys(): Promise<PublicKey[]> {
    this.published ??= this.call<KeyList>('/api/keys', 'keys').then(({ keys }) =>
      keys.map(({ public_key }) => parsePublicKey(public_key, 'A key that the service gave')),
    );
    return this.published;
  }
}
