import type { Period } from '../../shared/format/audit-records.ts';
import { normalizeRemote } from '../../shared/remote.ts';
import { usageError } from '../settings/usage-error.ts';

const MOMENT = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

function momentOf(name: string, text: string): string {
  const day = MOMENT.exec(text)?.[1];
  // Date reads 31 February as a day in March.
  if (day && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day))
    return new Date(text).toISOString();
  throw usageError(`${name} takes a date such as 2026-01-01, or a time such as 2026-01-01T09:00:00Z.`);
}

/** `remote` may be a clone URL. A date is the start of that day in UTC. */
export function periodOf({ remote, since, until }: Period): Period {
  if (remote.endsWith('/*'))
    throw usageError('An export is of one remote. Name it in full, as in github.com/acme/app.');
  const isUrl = /^[^/]*[@]|^\w+:\/\//.test(remote);
  const period = {
    remote: (isUrl && normalizeRemote(remote)) || remote,
    since: momentOf('since', since),
    until: momentOf('until', until),
  };
  if (period.since < period.until) return period;
  throw usageError('The period is empty: since must come before until, which is not part of it.');
}

export const isWithin = ({ since, until }: Period, startedAt: string): boolean =>
  startedAt >= since && startedAt < until;
