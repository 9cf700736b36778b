import type {
  AccessAnswer,
  AccessEvent,
  Protection,
  ProtectionAnswer,
  ReindexAnswer,
  SweepReport,
} from '../../shared/api/audit.ts';
import type { Call } from '../../shared/client/transport.ts';
import type { RunId } from '../../shared/ids.ts';
import { Remote } from '../download/remote.ts';
import type { Settings } from '../settings/settings.ts';

async function protect(
  settings: Settings,
  path: string,
  call: (cursor: string | undefined) => Call,
): Promise<Protection> {
  const remote = new Remote(settings);
  for (let cursor: string | undefined; ; ) {
    const { next_cursor, ...protection } = await remote.call<ProtectionAnswer>(path, 'seal', call(cursor));
    if (next_cursor === null) return protection;
    cursor = next_cursor;
  }
}

export function sealRun(settings: Settings, run: RunId): Promise<Protection> {
  return protect(settings, `/api/runs/${run}/seal`, (cursor) => ({ body: { cursor } }));
}

export interface HoldOptions {
  /** Lift the hold instead of placing it. */
  release?: boolean | undefined;
  reason?: string | undefined;
}

export function holdRun(settings: Settings, run: RunId, { release, reason }: HoldOptions): Promise<Protection> {
  return protect(settings, `/api/runs/${run}/hold`, (cursor) =>
    release ? { method: 'DELETE', query: { reason, cursor } } : { method: 'PUT', body: { reason, cursor } },
  );
}

export interface ReindexOptions {
  /** Where an earlier call had come to. */
  cursor?: string | undefined;
  /** Called with the totals so far, and the cursor to go on from. */
  onProgress?: ((sofar: ReindexAnswer) => void) | undefined;
}

export type ReindexResult = Omit<ReindexAnswer, 'next_cursor'>;

export async function reindexService(
  settings: Settings,
  { cursor, onProgress }: ReindexOptions,
): Promise<ReindexResult> {
  const remote = new Remote(settings);
  const total: ReindexResult = { runs: 0, bases: 0, secrets: 0, failed: [] };
  for (let next = cursor; ; ) {
    const answer = await remote.call<ReindexAnswer>('/api/reindex', 'failed', { body: { cursor: next } });
    for (const name of ['runs', 'bases', 'secrets'] as const) total[name] += answer[name];
    total.failed.push(...answer.failed);
    if (answer.next_cursor === null) return total;
    next = answer.next_cursor;
    onProgress?.({ ...total, next_cursor: next });
  }
}

export function sweepService(settings: Settings, dryRun: boolean): Promise<SweepReport> {
  return new Remote(settings).call<SweepReport>('/api/sweep', 'totals', dryRun ? {} : { body: {} });
}

export interface AccessOptions {
  /** A token's id, never the token itself. */
  tokenId?: string | undefined;
  since?: string | undefined;
  until?: string | undefined;
  /** The default is 100. */
  limit?: number | undefined;
}

/** Newest first. With neither a run nor a token, the changes to tokens and secrets. */
export async function accessEvents(
  settings: Settings,
  run: RunId | undefined,
  options: AccessOptions,
): Promise<AccessEvent[]> {
  const { tokenId, since, until, limit = 100 } = options;
  const query = { token: run ? undefined : tokenId, since, until, limit: Math.min(limit, 200) };
  const events: AccessEvent[] = [];
  for await (const page of new Remote(settings).pages<AccessAnswer>(
    run ? `/api/runs/${run}/access` : '/api/access',
    query,
  )) {
    events.push(...page.events.filter(({ token }) => tokenId === undefined || token === tokenId));
    if (events.length >= limit) break;
  }
  return events.slice(0, limit);
}
