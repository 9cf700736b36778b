import type { GitPath } from '../../../shared/git/path.ts';
import type { RunId } from '../../../shared/ids.ts';
import { pathSetsBetween } from '../../../shared/run/path-sets.ts';
import { statusOf } from '../../../shared/run/status.ts';
import type { Checkpoint, Repository } from '../../../shared/run/timeline.ts';
import { downloadRun } from '../../download/download.ts';
import type { DownloadOptions } from '../../download/stored-files.ts';
import type { Bench } from '../bench.ts';
import type { Source, SourcePoint, SourceRepository } from './source.ts';

/** Paths whose name or content is, at this checkpoint, not what was on the agent's disk. */
function maskedAt(repository: Repository, checkpoint: Checkpoint): GitPath[] {
  const { masked, omitted } = pathSetsBetween(repository, checkpoint, checkpoint);
  return [...masked, ...omitted.filter(({ reason }) => reason === 'denied').map(({ path }) => path)];
}

/** A run as the service stores it. Only the bundles that a change or a tree needs are fetched. */
export async function storedSource(bench: Bench, id: RunId, options: DownloadOptions): Promise<Source> {
  const stored = await downloadRun(bench.settings, id, { ...options, dir: bench.folder() });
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
        const reader = await stored.objects(repository, from && own.length === 1 ? 'steps' : 'whole', own);
        return { reader, masked: new Set(ends.flatMap((end) => maskedAt(repository, end))) };
      },
    };
  });
  const isDiscontinuous = timeline.generations.some(({ discontinuous }) => discontinuous);
  return { repositories, hasEnded: statusOf(timeline).ended_at !== null, isDiscontinuous };
}
