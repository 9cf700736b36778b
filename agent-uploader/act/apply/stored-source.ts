import type { ObjectReader } from '../../../shared/git/object.ts';
import type { GitPath } from '../../../shared/git/path.ts';
import { readAs } from '../../../shared/git/readers.ts';
import { MODE } from '../../../shared/git/tree.ts';
import { lookupPath } from '../../../shared/git/walk-tree.ts';
import type { RunId } from '../../../shared/ids.ts';
import { pathSetsBetween } from '../../../shared/run/path-sets.ts';
import { statusOf } from '../../../shared/run/status.ts';
import type { Checkpoint, Repository } from '../../../shared/run/timeline.ts';
import { twinsBetween } from '../../../shared/run/twins.ts';
import { hasMarker, MARKER_START } from '../../../shared/secrets/secret.ts';
import { hasStandIn } from '../../capture/stand-in.ts';
import { downloadRun } from '../../download/download.ts';
import type { DownloadOptions } from '../../download/stored-files.ts';
import type { Workspace } from '../workspace.ts';
import type { Source, SourcePoint, SourceRepository } from './source.ts';

/** Paths whose name or content is, at this checkpoint, not what was on the agent's disk. */
function maskedAt(repository: Repository, checkpoint: Checkpoint): GitPath[] {
  const { masked, omitted } = pathSetsBetween(repository, checkpoint, checkpoint);
  // A deny-listed file that is also too large or filtered has that reason, and a marker in place of its stand-in.
  const hidden = omitted.filter(({ reason }) => reason === 'denied' || hasStandIn(reason));
  return [...masked, ...hidden.map(({ path }) => path)];
}

/** A machine that went on from a rebuilt tree has an earlier one's markers on its disk, and takes them for plain text. */
async function inheritedMarkers(reader: ObjectReader, repository: Repository, to: Checkpoint): Promise<GitPath[]> {
  const earlier = repository.legs.flatMap(({ id, checkpoints }) => (id === to.leg ? [] : checkpoints));
  const suspects = earlier.flatMap(({ masked, omitted }) => [
    ...masked.added,
    ...omitted.added.map(({ path }) => path),
  ]);
  const found: GitPath[] = [];
  for (const path of new Set(suspects)) {
    const entry = await lookupPath(reader, to.tree_sha, path);
    if (!entry || entry.mode === MODE.tree || entry.mode === MODE.gitlink) continue;
    const blob = (await readAs(reader, 'blob', [entry.id])).get(entry.id);
    if (path.includes(MARKER_START) || (blob && hasMarker(blob))) found.push(path);
  }
  return found;
}

/** A run as the service stores it. Only the bundles that a change or a tree needs are fetched. */
export async function storedSource(workspace: Workspace, id: RunId, options: DownloadOptions): Promise<Source> {
  const stored = await downloadRun(workspace.settings, id, { ...options, dir: workspace.folder() });
  const { timeline } = stored;
  const repositories = timeline.repositories.map((repository): SourceRepository => {
    const { name, remote, checkpoints, legs } = repository;
    const checkpointOf = (point: SourcePoint): Checkpoint =>
      checkpoints.find((each) => each.id === point.id) as Checkpoint;
    return {
      name,
      remote,
      points: checkpoints.map((checkpoint) => ({ ...checkpoint, tree: checkpoint.tree_sha })),
      async open(from, to) {
        const ends = [...(from ? [from] : []), to].map(checkpointOf);
        const own = legs.filter((leg) => ends.some((end) => end.leg === leg.id));
        const isOneLeg = from !== null && own.length === 1;
        const reader = await stored.objects(repository, isOneLeg ? 'steps' : 'whole', own);
        // Within one leg such markers are on both sides, and the merge keeps the clone's own lines.
        const inherited = isOneLeg ? [] : await inheritedMarkers(reader, repository, checkpointOf(to));
        const twins = twinsBetween(repository, checkpointOf(from ?? to), checkpointOf(to));
        return { reader, twins, masked: new Set([...ends.flatMap((end) => maskedAt(repository, end)), ...inherited]) };
      },
    };
  });
  const isDiscontinuous = timeline.generations.some(({ discontinuous }) => discontinuous);
  return { repositories, hasEnded: statusOf(timeline).ended_at !== null, isDiscontinuous };
}
