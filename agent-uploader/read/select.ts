import type { Run } from '../../shared/api/runs.ts';
import type { Checkpoint } from '../../shared/api/timeline.ts';
import { RundiffError } from '../../shared/errors.ts';
import { checkpointsFitting, hintFor } from '../act/checkpoint-names.ts';
import { isOwnGeneration } from '../journal/events.ts';
import { usageError } from '../settings/usage-error.ts';
import type { Source, Stretch } from './source.ts';

/** Which part of a run. With none of these, each repository from its start to its end. */
export interface Selection {
  /** One task, by its call id. */
  task?: string | undefined;
  /** The last task that ended or, in a run with none, the last generation. */
  last?: boolean | undefined;
  /** A checkpoint's id, four or more digits of its id or commit, `start`, `end`, `TASK/start` or `TASK/end`. */
  from?: string | undefined;
  to?: string | undefined;
  repository?: string | undefined;
}

/** From the first of `checkpoints` in each repository to the last. */
function across(checkpoints: Checkpoint[], task?: string): Stretch[] {
  const stretches = new Map<string, Stretch>();
  for (const { repository, id } of checkpoints) {
    stretches.set(repository, { repository, from: stretches.get(repository)?.from ?? id, to: id, task });
  }
  return [...stretches.values()];
}

function ofTask(checkpoints: Checkpoint[], task: string): Stretch[] {
  const ends = checkpoints.filter(({ call_id, kind }) => call_id === task && kind.startsWith('task_'));
  const ended = across(ends, task).filter(({ from, to }) => from !== to);
  if (ended.length > 0) return ended;
  const reason = ends.length > 0 ? 'has not ended, so it has no diff yet' : 'is not in this run';
  throw new RundiffError('not_found', 'no_task_diff', `The task ${task} ${reason}. \`rundiff show\` lists the tasks.`);
}

function lastTurn(checkpoints: Checkpoint[]): Stretch[] {
  const task = checkpoints.findLast(({ kind }) => kind === 'task_end')?.call_id;
  if (task) return ofTask(checkpoints, task);
  const last = checkpoints.findLast(({ generation }) => !isOwnGeneration(generation))?.generation;
  return across(checkpoints.filter(({ generation }) => generation === last));
}

function checkpointNamed(checkpoints: Checkpoint[], name: string): Checkpoint {
  const [found, another] = checkpointsFitting(checkpoints, name);
  if (found && !another) return found;
  const fault = found
    ? `Several checkpoints fit ${name}. Give more of the id, or name a repository.`
    : `The run has no checkpoint ${name}.`;
  const hint = hintFor(checkpoints, name, 'rundiff show --checkpoints');
  throw new RundiffError('not_found', 'checkpoint_not_found', `${fault} ${hint}`);
}

function between(run: Run, checkpoints: Checkpoint[], { from = 'start', to = 'end' }: Selection): Stretch[] {
  const named = [from, to].map((name) =>
    name === 'start' || name === 'end' ? null : checkpointNamed(checkpoints, name),
  );
  const repos = run.repos.filter(({ name }) =>
    named.every((checkpoint) => !checkpoint || checkpoint.repository === name),
  );
  if (repos.length === 0 && run.repos.length > 0) {
    throw usageError('--from and --to name checkpoints of two repositories.');
  }
  return repos.map((repository) => {
    const own = (name: string): string => (name === 'start' ? repository.start_checkpoint : repository.end_checkpoint);
    return { repository: repository.name, from: named[0]?.id ?? own(from), to: named[1]?.id ?? own(to) };
  });
}

export async function select(source: Source, run: Run, selection: Selection): Promise<Stretch[]> {
  const { task, last, from, to, repository } = selection;
  const ways = [task !== undefined, last, from !== undefined || to !== undefined].filter(Boolean);
  if (ways.length > 1) throw usageError('Give only one of --task, --last and --from/--to.');
  if (repository !== undefined && !run.repos.some(({ name }) => name === repository)) {
    const names = run.repos.map(({ name }) => name).join(', ');
    throw new RundiffError(
      'not_found',
      'repository_not_found',
      `The run has no repository ${repository}. It has: ${names}.`,
    );
  }
  const isWanted = (item: { repository: string }): boolean =>
    repository === undefined || item.repository === repository;
  const checkpoints = ways.length > 0 ? (await source.checkpoints(run.id)).filter(isWanted) : [];
  if (task !== undefined) return ofTask(checkpoints, task);
  return last ? lastTurn(checkpoints) : between(run, checkpoints, selection).filter(isWanted);
}
