import { setTimeout as sleep } from 'node:timers/promises';
import type { Identity } from '../../shared/api/tokens.ts';
import type { Acceptance, BasesAnswer, BeginAnswer, UploadsAnswer, UploadsRequest } from '../../shared/api/uploads.ts';
import type { Call } from '../../shared/client/transport.ts';
import { sumBy } from '../../shared/collections.ts';
import type { AgentId, ObjectId } from '../../shared/ids.ts';
import { mapInWaves } from '../../shared/in-waves.ts';
import { type Destination, destinationKey } from '../outbox/receipts.ts';
import type { BaseCatalog, OfferedBase } from '../outbox/shipment.ts';
import { type Connection, callApi } from './api.ts';
import { isSetback } from './retry.ts';
import type { TokenProvider } from './token.ts';
import { type Body, getObject, putObject, type SignedUrl } from './transfer.ts';

export type Cargo = Body & { object: UploadsRequest['objects'][number] };

const PUTS_AT_ONCE = 8;
const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = 1000;

/** The upload routes of one run on one service. Nothing here retries. */
export class Service implements BaseCatalog {
  readonly key: string;
  readonly closed = new Set<string>();
  /** Objects that this process has PUT and the service has not yet accepted. */
  private readonly uploaded = new Set<string>();
  bytesSent = 0;
  /** Counts finished uploads and acceptances. */
  headway = 0;

  constructor(
    private readonly destination: Destination,
    private readonly token: TokenProvider,
    private readonly connection: Connection,
  ) {
    this.key = destinationKey(destination);
  }

  begin(agent: AgentId, startedAt: string): Promise<BeginAnswer> {
    const body = { id: this.destination.run, agent_id: agent, started_at: startedAt };
    return this.call<BeginAnswer>('/api/runs', 'url', { body });
  }

  /** The only remotes that the token may upload for, if it is limited. */
  async remotes(): Promise<string[] | null> {
    return (await this.call<Identity>('/api/whoami', 'scopes', {})).remotes;
  }

  async offered(remote: string, tree: ObjectId): Promise<OfferedBase[]> {
    return (await this.call<BasesAnswer>(this.route('bases'), 'bases', { query: { remote, tree } })).bases;
  }

  objectIds(base: OfferedBase): Promise<Buffer> {
    return getObject(base.object_ids_url, this.connection);
  }

  /** One request for the URLs, then the PUTs side by side. Aborting `signal` stops these alone. */
  async upload(cargo: Cargo[], onProgress: (done: number, total: number) => void, signal?: AbortSignal): Promise<void> {
    const due = cargo.filter(({ object }) => !this.uploaded.has(object.sha256));
    if (due.length === 0) return;
    const body: UploadsRequest = { objects: due.map(({ object }) => object) };
    const { uploads } = await this.call<UploadsAnswer>(this.route('uploads'), 'uploads', { body });
    const connection = {
      ...this.connection,
      ...(signal && { signal: AbortSignal.any([signal, this.connection.signal]) }),
    };
    const total = sumBy(due, ({ size }) => size);
    let done = 0;
    const onBytes = (count: number): void => {
      done += count;
      onProgress(done, total);
    };
    const put = async (item: Cargo, at: number): Promise<void> => {
      await putObject(uploads[at] as SignedUrl, item, connection, onBytes);
      this.uploaded.add(item.object.sha256);
      this.bytesSent += item.size;
      this.headway++;
    };
    await mapInWaves(due, put, PUTS_AT_ONCE, isSetback);
  }

  /** For when the service says that an upload is not there after all. */
  forgetUploads(): void {
    this.uploaded.clear();
  }

  /** Resolves once the service has stored what `body` names, asking again while it verifies. */
  async confirm(what: 'manifests' | 'bases' | 'trees', body: object, onVerifying: () => void): Promise<void> {
    for (const since = performance.now(); ; ) {
      const { status } = await this.call<Acceptance>(this.route(what), 'status', { body });
      if (status === 'stored') break;
      onVerifying();
      // A verdict is heard at most a twentieth later than it was reached.
      const pause = Math.min(Math.max((performance.now() - since) / 20, FIRST_POLL_MS), LONGEST_POLL_MS);
      await sleep(pause, undefined, { signal: this.connection.signal });
    }
    this.headway++;
  }

  private route(name: string): string {
    return `/api/runs/${this.destination.run}/${name}`;
  }

  private async call<Answer>(path: string, field: keyof Answer & string, call: Call): Promise<Answer> {
    const token = await this.token();
    return callApi<Answer>({ ...this.connection, url: this.destination.url, token }, path, field, call);
  }
}
