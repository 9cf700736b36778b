import { RundiffError } from '../../shared/errors.ts';
import type { CheckpointEvent } from '../../shared/format/manifest.ts';

type Named = Pick<CheckpointEvent, 'id' | 'sha' | 'kind' | 'call_id'>;

/** Whether `name` is this checkpoint's `TASK/start` or `TASK/end`. */
export function isTaskSide({ kind, call_id }: { kind: string; call_id: string | null }, name: string): boolean {
  return kind.startsWith('task_') && name === `${call_id}/${kind.slice('task_'.length)}`;
}

/**
 * One of a repository's checkpoints, given in order, by `start`, `end`, `TASK/start`, `TASK/end`, its id, or at least
 * four digits of its id or commit. `end` is the latest generation's, or the latest checkpoint if none has ended.
 */
export function findCheckpoint<Point extends Named>(points: readonly Point[], name: string, where: string): Point {
  const byName =
    name === 'start'
      ? points[0]
      : name === 'end'
        ? (points.findLast(({ kind }) => kind === 'end') ?? points.at(-1))
        : points.find((point) => point.id === name || isTaskSide(point, name));
  if (byName) return byName;
  const isDigits = /^[0-9a-f]{4,40}$/.test(name);
  const [only, another] = isDigits ? points.filter(({ id, sha }) => id.startsWith(name) || sha.startsWith(name)) : [];
  if (only && !another) return only;
  if (only)
    throw new RundiffError('invalid', 'ambiguous_checkpoint', `${name} fits several checkpoints. Give more digits.`);
  const hint = points.some(({ call_id }) => call_id === name)
    ? `A task has two: say ${name}/start or ${name}/end.`
    : 'See `rundiff checkpoints`.';
  throw new RundiffError(
    'not_found',
    'missing_checkpoint',
    `${where} has no checkpoint ${JSON.stringify(name)}. ${hint}`,
  );
}
