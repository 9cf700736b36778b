import { hasCode, RundiffError } from '../../shared/errors.ts';
import type { ObjectReader } from '../../shared/git/object.ts';
import type { RunId } from '../../shared/ids.ts';
import { type ChangeList, changedAt, refTo, updateChangeList } from '../../shared/run/change-list.ts';
import { type ChangedFile, filesBetween } from '../../shared/run/changed-files.ts';
import type { CheckpointRef, RepositoryRecord, TaskRecord } from '../../shared/run/records.ts';
import { type Checkpoint, type Repository, type Timeline, timelineOf } from '../../shared/run/timeline.ts';
import { readDerived } from '../log/derived.ts';
import { loadState, runNotFound } from '../log/load.ts';
import type { Services } from '../services.ts';
import { bundledObjects, changeListKey, indexedObjects, readIndex, updateIndex } from './repository-index.ts';
import { Shelf } from './shelf.ts';
import { lightSteps, spanKey } from './spans.ts';

// Nothing here writes: a cache that is missing, behind or damaged is made again in memory.

export interface OpenDiff {
  from: CheckpointRef;
  to: CheckpointRef;
  files: ChangedFile[];
  objects: ObjectReader;
}

type Bucket = Pick<Services, 'objects'>;
type Named = Pick<RepositoryRecord, 'name' | 'changed_at'>;

/** Reads anything in a repository. */
export async function objectsFor(services: Bucket, run: RunId, repository: Named): Promise<ObjectReader> {
  return explained(await storedObjects(services, run, repository));
}

async function storedObjects(services: Bucket, run: RunId, { name, changed_at }: Named): Promise<ObjectReader> {
  const shelf = new Shelf(services.objects);
  const { cached } = await readIndex(services.objects, run, name);
  if (cached && cached.changed_at >= changed_at) return indexedObjects(shelf, cached);
  const { timeline, repository } = await fromLog(services, run, name);
  return indexedObjects(shelf, await updateIndex(shelf, repository, changedAt(timeline, repository), cached));
}

/** It may be newer than the record, so answer with its own `from` and `to`. */
export async function loadChanges(services: Bucket, run: RunId, named: Named): Promise<ChangeList> {
  const cached = (await readDerived<ChangeList>(services.objects, changeListKey(run, named.name))).value?.record;
  if (cached && cached.changed_at >= named.changed_at && cached.behind !== 'corrupt_bundle') return cached;
  const { timeline, repository } = await fromLog(services, run, named.name);
  let opened: Promise<ObjectReader> | undefined;
  const open = (): Promise<ObjectReader> => {
    opened ??= storedObjects(services, run, { name: named.name, changed_at: changedAt(timeline, repository) });
    return opened;
  };
  const reader: ObjectReader = {
    read: async (ids) => (await open()).read(ids),
    sizes: async (ids) => (await open()).sizes(ids),
  };
  return updateChangeList(reader, timeline, repository, cached);
}

export async function openRunDiff(services: Bucket, run: RunId, named: Named): Promise<ChangeList & OpenDiff> {
  const [list, objects] = await Promise.all([loadChanges(services, run, named), objectsFor(services, run, named)]);
  if (list.behind === 'corrupt_bundle') {
    const message = `A stored bundle of the run ${run} is damaged. \`rundiff verify ${run}\` names it.`;
    throw new RundiffError('corrupt', 'corrupt_bundle', message);
  }
  if (list.changed_at === named.changed_at) return { ...list, objects };
  // A write came between the two reads, and the index may be from before it.
  return { ...list, objects: await objectsFor(services, run, { name: named.name, changed_at: list.changed_at }) };
}

export async function openTaskDiff(services: Bucket, run: RunId, task: TaskRecord): Promise<OpenDiff> {
  const { start: from, end: to, steps, repository: name, changed_at } = task;
  if (!to) throw new RundiffError('not_found', 'no_task_diff', 'that call has no task diff');
  if (steps) return between(await bundledObjects(new Shelf(services.objects), steps), from, to);
  const [kept, objects] = await Promise.all([
    readDerived<ChangedFile[]>(services.objects, spanKey(run, from, to)),
    objectsFor(services, run, { name, changed_at }),
  ]);
  return kept.value ? { from, to, files: kept.value.record, objects } : between(objects, from, to);
}

/** Any two checkpoints of a repository, in either order. */
export async function openSpan(
  services: Bucket,
  timeline: Timeline,
  repository: Repository,
  from: Checkpoint,
  to: Checkpoint,
): Promise<OpenDiff> {
  const steps = lightSteps(repository, from, to);
  const named = { name: repository.name, changed_at: changedAt(timeline, repository) };
  const objects = steps
    ? await bundledObjects(new Shelf(services.objects), steps)
    : await objectsFor(services, timeline.state.id, named);
  return between(objects, refTo(from), refTo(to));
}

async function between(objects: ObjectReader, from: CheckpointRef, to: CheckpointRef): Promise<OpenDiff> {
  return { from, to, files: await filesBetween(objects, from.tree_sha, to.tree_sha), objects };
}

async function fromLog(
  services: Bucket,
  run: RunId,
  name: string,
): Promise<{ timeline: Timeline; repository: Repository }> {
  const state = await loadState(services, run);
  if (!state) throw runNotFound(run);
  const timeline = timelineOf(state);
  const repository = timeline.repositories.find((known) => known.name === name);
  if (repository) return { timeline, repository };
  throw new RundiffError('not_found', 'repository_not_found', 'the run changed nothing in that repository');
}

/** Every accepted bundle was complete, so an absent object is one that no machine has sent yet. */
function explained(reader: ObjectReader): ObjectReader {
  const explain = (cause: unknown): never => {
    if (!hasCode(cause, 'missing_object')) throw cause;
    const message =
      "This needs a checkpoint's whole tree, which has not arrived. Run `rundiff push` on the machine that took it.";
    throw new RundiffError('conflict', 'tree_incomplete', message, { cause });
  };
  return { read: (ids) => reader.read(ids).catch(explain), sizes: (ids) => reader.sizes(ids).catch(explain) };
}
