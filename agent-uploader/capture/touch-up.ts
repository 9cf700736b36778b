import type { GitPath } from '../../shared/git/path.ts';
import { isRegularFile, MODE } from '../../shared/git/tree.ts';
import type { FolderRecord, FolderRecords } from './cache.ts';
import { baseName, diskPath, NO_STAMP, parentPath, settledStamp } from './disk.ts';
import { modeOf } from './examine.ts';
import type { Patches } from './patches.ts';
import { noteMode } from './private-modes.ts';
import { readContent } from './read-file.ts';
import type { Session } from './session.ts';
import { findEntry } from './trees.ts';

/**
 * The short way for the commonest change, a file rewritten in place: it is read and given to `patches`, and no folder is
 * listed. Updates `records`, and adds to `stale` the folder of each file that is not that simple.
 */
export async function touchUp(
  { workTree, options, now, trees, sink }: Session,
  records: FolderRecords,
  files: readonly GitPath[],
  { stale, patches }: { stale: Set<GitPath>; patches: Patches },
): Promise<void> {
  const fits = (size: number): boolean => size <= options.maxFileBytes;

  async function isDone(path: GitPath, record: FolderRecord | undefined): Promise<boolean> {
    if (record?.entry?.mode !== MODE.tree || record.uncovered) return false;
    if (record.omitted?.some((one) => one.path === path)) return false;
    const [tree, name] = [await trees.oneIfPresent(record.entry.id), baseName(path)];
    const old = tree && findEntry(tree, name);
    if (!old || !isRegularFile(old.mode)) return false;
    const content = await readContent(diskPath(workTree.root, path), sink, fits);
    if (typeof content === 'string' || !content.stats.isFile() || !fits(Number(content.stats.size))) return false;

    patches.set(path, { mode: modeOf(content.stats), id: content.id });
    noteMode(record, name, content.stats);
    const stamp = content.steady ? settledStamp(content.stats, now) : NO_STAMP;
    const others = record.watched?.filter((file) => file.name !== name) ?? [];
    record.watched = [...others, { name, stamp, id: content.id, plain: true }];
    return true;
  }

  for (const path of files) {
    const folder = parentPath(path);
    if (!stale.has(folder) && !(await isDone(path, records.get(folder)))) stale.add(folder);
  }
}
