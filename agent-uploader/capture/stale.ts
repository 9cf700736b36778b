import type { GitPath } from '../../shared/git/path.ts';
import type { RawChange } from '../git/records.ts';
import type { Cache, FolderRecords } from './cache.ts';
import { baseName, childPath, diskPath, NO_STAMP, parentPath, ROOT, stampAt } from './disk.ts';
import { isFromEarlierSecond } from './stat-index.ts';

/** The folders whose names, rule files or watched files are not as recorded. */
export function changedFolders(root: string, records: FolderRecords): GitPath[] {
  const changed: GitPath[] = [];
  for (const [folder, { stamp, rules, watched }] of records) {
    const differs = (file: { name: GitPath; stamp: string }): boolean =>
      file.stamp !== stampAt(diskPath(root, childPath(folder, file.name)));
    if (stamp !== stampAt(diskPath(root, folder)) || rules?.some(differs) || watched?.some(differs))
      changed.push(folder);
  }
  return changed;
}

/** Git goes on reporting a file from its first change to the next stat index; its folder's record knows better. */
export function foldersOfNewChanges(changes: readonly RawChange[], records: FolderRecords): GitPath[] {
  const watchedIn = new Map<GitPath, Set<GitPath>>();
  return changes.flatMap(({ path, after }) => {
    const folder = parentPath(path);
    const watched = watchedIn.get(folder) ?? new Set(records.get(folder)?.watched?.map(({ name }) => name));
    watchedIn.set(folder, watched);
    return after && !watched.has(baseName(path)) ? [folder] : [];
  });
}

export function withAncestors(folders: Iterable<GitPath>): Set<GitPath> {
  const all = new Set<GitPath>();
  for (const folder of folders) {
    for (let at = folder; !all.has(at); at = at === ROOT ? at : parentPath(at)) all.add(at);
  }
  return all;
}

/** Whether so many files are watched one by one that a new stat index would soon repay its cost. */
export function needsNewStatIndex({ folders, covered }: Cache, now: bigint): boolean {
  let allowed = 100 + covered / 50;
  for (const { watched = [] } of folders.values()) {
    for (const { stamp, plain } of watched) {
      if (plain && stamp !== NO_STAMP && isFromEarlierSecond(BigInt(stamp.slice(0, stamp.indexOf(':'))), now))
        allowed--;
    }
  }
  return allowed < 0;
}
