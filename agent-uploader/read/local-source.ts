import type * as api from '../../shared/api/runs.ts';
import type { Checkpoint, Task } from '../../shared/api/timeline.ts';
import { RundiffError } from '../../shared/errors.ts';
import type { ObjectReader } from '../../shared/git/object.ts';
import { type ObjectId, parseRunId } from '../../shared/ids.ts';
import { annotator } from '../../shared/review/assess.ts';
import { type Assessed, presentRun } from '../../shared/review/present-run.ts';
import { type Circumstances, presentSummary } from '../../shared/review/present-summary.ts';
import { presentCheckpoint, presentTask } from '../../shared/review/present-timeline.ts';
import { type Filter, passes } from '../../shared/review/run-filter.ts';
import { obstacleOf, updateChangeList } from '../../shared/run/change-list.ts';
import { diffstatOf, filesBetween } from '../../shared/run/changed-files.ts';
import { describeCheckpoint, describeRepository, describeRun, describeTask } from '../../shared/run/describe.ts';
import { byOrder } from '../../shared/run/generations.ts';
import { historyOf, pathSetsBetween } from '../../shared/run/path-sets.ts';
import { rulesOf } from '../../shared/run/rules.ts';
import { ownCommits, type Timeline } from '../../shared/run/timeline.ts';
import type { CloneReader } from '../git/reader.ts';
import { cloneGone } from '../outbox/local-shipment.ts';
import { PublishedObjects } from '../publish/objects.ts';
import { publishedLegId } from '../publish/state.ts';
import type { Settings } from '../settings/settings.ts';
import { findRun, listRunIds, type Run, requireRun } from '../state/run.ts';
import { LOCAL_LENS, localChange, type PublishedTrees } from './local-change.ts';
import { localTimeline } from './local-timeline.ts';
import type { Change, Notify, PatchStyle, Source, Stretch } from './source.ts';

interface OpenRun {
  timeline: Timeline;
  objectsOf(repository: string): ObjectReader;
}

const circumstances = (): Circumstances => ({ now: new Date().toISOString(), url: null, retain_until: null });

/** A folder that was cloned anew during a run has its checkpoints in more than one clone. */
function anyOf(clones: { reader: CloneReader; commonDir: string }[]): ObjectReader {
  async function gather<T>(
    ids: readonly ObjectId[],
    ask: (reader: CloneReader) => Promise<(T | null)[]>,
  ): Promise<T[]> {
    const answers = await Promise.all(clones.map(({ reader }) => ask(reader)));
    return ids.map((_, at) => {
      const found = answers.find((answer) => answer[at] !== null)?.[at];
      if (found == null)
        throw new RundiffError('not_found', 'missing_object', cloneGone(clones[0]?.commonDir ?? '').message);
      return found;
    });
  }
  return {
    read: (ids) => gather(ids, (reader) => reader.readIfPresent(ids)),
    sizes: (ids) => gather(ids, (reader) => reader.sizesIfPresent(ids)),
  };
}

async function assess({ timeline, objectsOf }: OpenRun): Promise<Assessed[]> {
  const assessed: Assessed[] = [];
  for (const repository of timeline.repositories) {
    const list = await updateChangeList(objectsOf(repository.name), timeline, repository, undefined);
    assessed.push({ repository, list });
  }
  return assessed;
}

/** This machine's runs, through the same rules and masking as the service's. */
export class LocalSource implements Source {
  private readonly opened = new Map<string, Promise<OpenRun>>();
  private readonly readers: CloneReader[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly notify: Notify,
  ) {}

  async runs(filter: Filter, limit: number): Promise<api.RunSummary[]> {
    const all = listRunIds(this.settings).flatMap((id) => findRun(this.settings, id) ?? []);
    const found: api.RunSummary[] = [];
    for (const { id } of all.sort((a, b) => b.createdAt.localeCompare(a.createdAt))) {
      if (found.length === limit) break;
      try {
        const summary = await this.summary(id, filter.commit);
        if (summary && passes(summary, filter)) found.push(summary);
      } catch (error) {
        if (!(error instanceof RundiffError)) throw error;
        this.notify(`Run ${id} is not listed. ${error.message}`);
      } finally {
        this.close();
      }
    }
    return found;
  }

  async run(id: string): Promise<api.Run> {
    const opened = await this.open(id);
    return { ...presentRun(LOCAL_LENS, opened.timeline, await assess(opened), circumstances()), uploaded_by: null };
  }

  async tasks(id: string): Promise<Task[]> {
    const { timeline, objectsOf } = await this.open(id);
    const tasks: Task[] = [];
    for (const task of timeline.tasks) {
      const { start, end, repository } = task;
      const counts = await filesBetween(objectsOf(repository), start.tree_sha, (end ?? start).tree_sha).then(
        (files) => ({ diffstat: diffstatOf(files), behind: null }),
        (error: unknown) => ({ diffstat: null, behind: obstacleOf(error) }),
      );
      tasks.push(presentTask(LOCAL_LENS, describeTask(timeline, task, { ...counts, steps: null })));
    }
    return tasks;
  }

  async checkpoints(id: string): Promise<Checkpoint[]> {
    const { timeline } = await this.open(id);
    const all = timeline.repositories.flatMap(({ checkpoints }) => checkpoints).sort(byOrder);
    return all.map((one) => ({ ...presentCheckpoint(LOCAL_LENS, describeCheckpoint(one)), received_at: null }));
  }

  change(id: string, stretch: Stretch, style: PatchStyle): Change {
    const { repository, from, to } = stretch;
    return { repository, from, to, ...localChange(() => this.trees(id, stretch), style) };
  }

  close(): void {
    for (const reader of this.readers.splice(0)) reader.close();
    this.opened.clear();
  }

  private async summary(id: string, commit: string | undefined): Promise<api.RunSummary | null> {
    const opened = await this.open(id);
    const { timeline } = opened;
    if (commit !== undefined && !ownCommits(timeline).some(({ sha }) => sha === commit)) return null;
    const repos = (await assess(opened)).map(({ repository, list }) => describeRepository(timeline, repository, list));
    return { ...presentSummary(LOCAL_LENS, describeRun(timeline, repos), circumstances()), uploaded_by: null };
  }

  private async trees(id: string, stretch: Stretch): Promise<PublishedTrees> {
    const { timeline, objectsOf } = await this.open(id);
    const repository = timeline.repositories.find(({ name }) => LOCAL_LENS.text(name) === stretch.repository);
    const [from, to] = [stretch.from, stretch.to].map((end) => repository?.checkpoints.find(({ id }) => id === end));
    if (!repository || !from || !to) {
      throw new RundiffError('not_found', 'checkpoint_not_found', `${stretch.repository} has no such checkpoint.`);
    }
    const annotate = annotator(historyOf(pathSetsBetween(repository, from, to)), rulesOf(timeline, repository.name));
    return { objects: objectsOf(repository.name), from: from.tree_sha, to: to.tree_sha, annotate };
  }

  private open(id: string): Promise<OpenRun> {
    const opened = this.opened.get(id) ?? this.read(requireRun(this.settings, parseRunId(id)));
    this.opened.set(id, opened);
    return opened;
  }

  private async read(run: Run): Promise<OpenRun> {
    const { timeline, published } = await localTimeline(run);
    const objects = new Map<string, ObjectReader>();
    for (const { name, legs } of timeline.repositories) {
      const own = published.legs.filter((leg) => legs.some(({ id }) => id === publishedLegId(leg, published.revision)));
      const clones = [...new Set(own.map(({ source }) => source.commonDir))].map(
        (dir) => new PublishedObjects(run, dir),
      );
      this.readers.push(...clones.map(({ reader }) => reader));
      objects.set(name, anyOf(clones));
    }
    return { timeline, objectsOf: (name) => objects.get(name) as ObjectReader };
  }
}
