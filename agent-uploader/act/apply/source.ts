import { existsSync } from 'node:fs';
import { RundiffError } from '../../../shared/errors.ts';
import type { CheckpointEvent } from '../../../shared/format/manifest.ts';
import type { ObjectReader } from '../../../shared/git/object.ts';
import type { GitPath } from '../../../shared/git/path.ts';
import type { ObjectId, RunId } from '../../../shared/ids.ts';
import type { Twins } from '../../../shared/run/twins.ts';
import type { DownloadOptions } from '../../download/stored-files.ts';
import { objectDirOf } from '../../git/private.ts';
import { findRun } from '../../state/run.ts';
import { History } from '../history.ts';
import type { Workspace } from '../workspace.ts';

export interface SourceOptions extends DownloadOptions {
  /** Read this machine's checkpoints even though a service is set. They hold real values where uploads are masked. */
  local?: boolean | undefined;
  /** Only this repository of the run. */
  repository?: string | undefined;
}

export interface SourcePoint extends Pick<CheckpointEvent, 'id' | 'sha' | 'kind' | 'call_id'> {
  tree: ObjectId;
}

export interface SourceRepository {
  name: string;
  remote: string | null;
  /** In order, and never empty. */
  points: SourcePoint[];
  /** The objects of all that differs between two checkpoints or, with no `from`, of the whole of `to`. */
  open(
    from: SourcePoint | null,
    to: SourcePoint,
  ): Promise<{ reader: ObjectReader; masked: Set<GitPath>; twins?: Twins }>;
}

/** A recorded run, wherever it is kept. */
export interface Source {
  repositories: SourceRepository[];
  hasEnded: boolean;
  /** Some generation did not start with the tree that the one before it ended with. */
  isDiscontinuous: boolean;
}

function localSource(workspace: Workspace, id: RunId): Source {
  const run = findRun(workspace.settings, id);
  if (!run) {
    const message = `Nothing of run ${id} is recorded on this machine. To fetch it from a service, set RUNDIFF_URL and leave out --local.`;
    throw new RundiffError('not_found', 'no_local_run', message);
  }
  const { points, generations } = new History(run);
  const repositories = [...new Set(points.map(({ repository }) => repository))].map((name): SourceRepository => {
    const own = points.filter(({ repository }) => repository === name);
    return {
      name,
      remote: own.at(-1)?.remote ?? null,
      points: own,
      async open(_, to) {
        const leg = own.find((point) => point.id === to.id)?.leg;
        const clone = own.find((point) => point.leg === leg)?.source;
        if (clone && existsSync(objectDirOf(clone)))
          return { reader: workspace.objects(clone).reader, masked: new Set() };
        const message = `The clone that held run ${id}'s checkpoints of ${name} is gone. Set RUNDIFF_URL if the run was pushed.`;
        throw new RundiffError('not_found', 'missing_checkpoint', message);
      },
    };
  });
  const isDiscontinuous = repositories.some(({ points: own }) =>
    own.some(({ kind, tree }, at) => kind === 'start' && at > 0 && tree !== own[at - 1]?.tree),
  );
  return { repositories, hasEnded: generations.at(-1)?.ended ?? false, isDiscontinuous };
}

export const UNFINISHED = 'The run has not ended: this is its work up to its latest checkpoint.';

/** From the service where one is set, like every read. */
export async function openSource(workspace: Workspace, id: RunId, options: SourceOptions): Promise<Source> {
  const { local, repository, includeLateSecrets, onProgress, signal } = options;
  const source =
    local || !workspace.settings.url
      ? localSource(workspace, id)
      : await (await import('./stored-source.ts')).storedSource(workspace, id, {
          includeLateSecrets,
          onProgress,
          signal,
        });
  if (source.repositories.length === 0)
    throw new RundiffError('not_found', 'missing_checkpoint', `Run ${id} has no checkpoint yet.`);
  if (repository === undefined) return source;
  const repositories = source.repositories.filter(({ name }) => name === repository);
  if (repositories.length > 0) return { ...source, repositories };
  const names = source.repositories.map(({ name }) => name).join(', ');
  throw new RundiffError(
    'not_found',
    'unknown_repository',
    `Run ${id} has no repository ${repository}. It has ${names}.`,
  );
}
