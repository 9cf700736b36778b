import type { Run, RunSummary } from '../../shared/api/runs.ts';
import type { Checkpoint, Task } from '../../shared/api/timeline.ts';
import { RundiffError } from '../../shared/errors.ts';
import { isObjectId } from '../../shared/ids.ts';
import { normalizeRemote } from '../../shared/remote.ts';
import type { Filter } from '../../shared/review/run-filter.ts';
import { RUN_STATUSES } from '../../shared/review/vocabulary.ts';
import { SECONDS_IN } from '../../shared/time.ts';
import { enclosingClone } from '../capture/discover.ts';
import type { Settings } from '../settings/settings.ts';
import { commitNamed } from './branch.ts';
import { type ReadOptions, runIdOf, withRun, withSource } from './open-source.ts';

export interface ListOptions extends ReadOptions {
  agent?: string | undefined;
  /** `host/owner/repo`, a clone URL, or `host/owner/*`. */
  remote?: string | undefined;
  branch?: string | undefined;
  status?: string | undefined;
  /** Each is `KEY=VALUE`, and a run must have them all. */
  labels?: readonly string[] | undefined;
  /** An ISO 8601 time or date, or an age such as `90m`, `12h` or `7d`. */
  since?: string | undefined;
  until?: string | undefined;
  /** The runs that made this commit. It goes with no other filter. */
  commit?: string | undefined;
  /** Default: 20. */
  limit?: number | undefined;
}

export interface ShownRun extends Run {
  tasks: Task[];
  checkpoints?: Checkpoint[];
}

const usage = (message: string): RundiffError => new RundiffError('invalid', 'usage', message);

function instant(name: string, given: string | undefined): string | undefined {
  if (given === undefined) return undefined;
  const [, amount, unit = ''] = /^(\d{1,5})([smhdw])$/.exec(given) ?? [];
  const age = 1000 * Number(amount) * (SECONDS_IN[unit] ?? 0);
  const time = /^\d{4}-\d\d-\d\d($|[T ])/.test(given) ? Date.parse(given) : Date.now() - age;
  if (!Number.isNaN(time)) return new Date(time).toISOString();
  throw usage(`--${name} takes a time such as 2026-03-14T09:00:00Z, a date, or an age such as 12h or 7d.`);
}

async function filterOf(settings: Settings, options: ListOptions): Promise<Filter> {
  const { agent, remote, branch, labels = [], commit } = options;
  const status = RUN_STATUSES.find((known) => known === options.status);
  if (options.status !== status) throw usage(`--status takes one of: ${RUN_STATUSES.join(', ')}.`);
  if (labels.some((label) => !/^[^=]+=/.test(label))) throw usage('--label takes KEY=VALUE.');
  const [since, until] = [instant('since', options.since), instant('until', options.until)];
  const filter = { agent, remote: remote && (normalizeRemote(remote) ?? remote), branch, status, since, until };
  if (commit === undefined) return { ...filter, labels };
  if (labels.length > 0 || Object.values(filter).some(Boolean)) throw usage('--commit goes with no other filter.');
  if (isObjectId(commit)) return { labels, commit };
  const clone = enclosingClone(settings.cwd);
  if (!clone) throw usage('Outside a clone, --commit takes all 40 hex digits.');
  return { labels, commit: await commitNamed(clone, commit) };
}

/** Newest first. */
export async function findRuns(settings: Settings, options: ListOptions): Promise<RunSummary[]> {
  const { limit = 20 } = options;
  if (!Number.isInteger(limit) || limit < 1) throw usage('--limit takes a whole number, 1 or more.');
  const filter = await filterOf(settings, options);
  return withSource(settings, options, (source) => source.runs(filter, limit));
}

export function readRun(
  settings: Settings,
  id: string | undefined,
  options: ReadOptions & { checkpoints?: boolean | undefined },
): Promise<ShownRun> {
  return withRun(settings, runIdOf(settings, id), options, async (source, run) => ({
    ...run,
    tasks: await source.tasks(run.id),
    ...(options.checkpoints && { checkpoints: await source.checkpoints(run.id) }),
  }));
}
