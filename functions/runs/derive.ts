import type { ObjectReader } from '../../shared/git/object.ts';
import { type ChangeList, changedAt, obstacleOf, updateChangeList } from '../../shared/run/change-list.ts';
import { diffstatOf, filesBetween } from '../../shared/run/changed-files.ts';
import type { TaskCounts } from '../../shared/run/records.ts';
import type { Repository, Task, Timeline } from '../../shared/run/timeline.ts';
import { advanceDerived, readDerived, writeDerived } from '../log/derived.ts';
import { withRecentBlobs } from './recent-objects.ts';
import { changeListKey, encodeIndex, indexedObjects, indexKey, readIndex, updateIndex } from './repository-index.ts';
import type { Shelf } from './shelf.ts';
import { lightSteps, spanKey } from './spans.ts';

/** Brings one repository's derived objects up to date with the timeline. */
export class RepositoryDeriver {
  private opened: Promise<ObjectReader> | undefined;

  /** A failure to open the index shows as a failure to read, and so as an obstacle to whatever needed the read. */
  private readonly reader: ObjectReader = {
    read: async (ids) => (await this.open()).read(ids),
    sizes: async (ids) => (await this.open()).sizes(ids),
  };

  constructor(
    private readonly shelf: Shelf,
    private readonly timeline: Timeline,
    readonly repository: Repository,
    /** Trust no cached object, and build on none. */
    private readonly afresh: boolean,
  ) {}

  async changeList(): Promise<ChangeList> {
    const { shelf, timeline, repository } = this;
    const key = changeListKey(timeline.state.id, repository.name);
    const changed_at = changedAt(timeline, repository);
    const { value, etag } = await readDerived<ChangeList>(shelf.objects, key);
    const cached = this.afresh ? undefined : value?.record;
    if (cached?.changed_at === changed_at && cached.behind !== 'corrupt_bundle') return cached;

    // The index is saved first, so that a current list means a current index.
    await this.open().catch(obstacleOf);
    const list = await updateChangeList(this.reader, timeline, repository, cached);
    if ((value?.record.changed_at ?? 0) <= changed_at) await advanceDerived(shelf.objects, key, { record: list }, etag);
    return list;
  }

  async countTask({ start, end }: Task): Promise<TaskCounts> {
    if (!end) return { diffstat: null, behind: null, steps: null };
    const steps = lightSteps(this.repository, start, end);
    try {
      const files = await filesBetween(this.reader, start.tree_sha, end.tree_sha);
      if (!steps)
        await writeDerived(this.shelf.objects, spanKey(this.timeline.state.id, start, end), { record: files });
      return { diffstat: diffstatOf(files), behind: null, steps };
    } catch (error) {
      return { diffstat: null, behind: obstacleOf(error), steps };
    }
  }

  private open(): Promise<ObjectReader> {
    this.opened ??= this.saveIndex();
    return this.opened;
  }

  private async saveIndex(): Promise<ObjectReader> {
    const { shelf, timeline, repository } = this;
    const run = timeline.state.id;
    const { cached, etag } = await readIndex(shelf.objects, run, repository.name);
    const changed_at = changedAt(timeline, repository);
    const index = await updateIndex(shelf, repository, changed_at, this.afresh ? undefined : cached);
    if (index !== cached && (cached?.changed_at ?? 0) <= changed_at) {
      await advanceDerived(shelf.objects, indexKey(run, repository.name), encodeIndex(index), etag);
    }
    if (this.afresh) for (const bundle of index.apart) await shelf.mendIndex(bundle).catch(obstacleOf);
    return shelf.budget.meter(withRecentBlobs(shelf.objects, run, indexedObjects(shelf, index)));
  }
}
