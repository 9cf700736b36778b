import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode, messageOf } from '../../shared/errors.ts';
import type { GitPath } from '../../shared/git/path.ts';
import { type Cache, savePart } from './cache.ts';
import { NO_STAMP, settledStamp, statOf } from './disk.ts';
import type { Session } from './session.ts';
import { Tracked } from './tracked.ts';

/** The clone's index, against the one that the cache was made with. */
export interface IndexState {
  stamp: string;
  /** The name under which its listing is kept. */
  part: string;
  changedFolders: Iterable<GitPath>;
  tracked: () => Tracked;
  /** Why git cannot read the index, in which case HEAD's files count as the tracked ones. */
  damage?: unknown;
}

export async function readIndexState(
  { workTree, clone, stateDir, now }: Session,
  cache: Cache | null,
): Promise<IndexState> {
  const stats = statOf(join(workTree.gitDir, 'index'));
  const stamp = typeof stats === 'string' ? stats : settledStamp(stats, now);
  let loaded: Tracked | undefined;
  const cached = (part: string): Tracked => {
    loaded ??= new Tracked(readFileSync(join(stateDir, part)));
    return loaded;
  };
  if (stamp && cache?.indexStamp === stamp) {
    return { stamp, part: cache.tracked, changedFolders: [], tracked: () => cached(cache.tracked) };
  }
  let damage: unknown;
  const tracked = await Tracked.read(clone).catch((error) => {
    // Git does not sync its index, so a crash can leave it torn just when the work most needs keeping.
    if (!hasCode(error, 'git_failed') || !/index file|bad signature|\/index: /.test(messageOf(error))) throw error;
    damage = error;
    return Tracked.readHead(clone);
  });
  const part = savePart(stateDir, 'tracked', tracked.listing);
  // Mostly `git status` has only refreshed the stat data.
  const changedFolders = !cache || part === cache.tracked ? [] : tracked.foldersChangedSince(cached(cache.tracked));
  return { stamp: damage ? NO_STAMP : stamp, part, changedFolders, tracked: () => tracked, damage };
}
