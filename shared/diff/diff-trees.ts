import { EMPTY_TREE, type ObjectReader } from '../git/object.ts';
import { comparePaths, type GitPath } from '../git/path.ts';
import { readInBatches } from '../git/readers.ts';
import { type Entry, MODE, TreeCursor } from '../git/tree.ts';
import type { ObjectId } from '../ids.ts';
import { checkLimit } from '../limits.ts';
import type { TreeChange } from './change.ts';

interface FolderPair {
  prefix: string;
  old: ObjectId;
  new: ObjectId;
}

const NO_ENTRIES = Buffer.alloc(0);

/**
 * The files that differ between two trees, in git's order. Reads only folders that differ, one wave for each depth.
 * `paths` keeps the diff to those files and folders; they are names, not globs.
 */
export async function diffTrees(
  reader: ObjectReader,
  from: ObjectId,
  to: ObjectId,
  paths?: readonly string[],
): Promise<TreeChange[]> {
  const isWanted = paths ? pathFilter(paths) : () => true;
  const changes: TreeChange[] = [];
  let level: FolderPair[] = from === to ? [] : [{ prefix: '', old: from, new: to }];
  let folders = 0;
  let entries = 0;

  function record(path: GitPath, old: Entry | null, now: Entry | null): void {
    const isFolder = (old ?? now)?.mode === MODE.tree;
    if (!isWanted(path, isFolder)) return;
    if (isFolder) level.push({ prefix: `${path}/`, old: old?.id ?? EMPTY_TREE, new: now?.id ?? EMPTY_TREE });
    checkLimit('diff_files', isFolder ? ++folders : changes.push({ path, old, new: now }));
  }

  function compare(prefix: string, old: TreeCursor, now: TreeCursor): void {
    while (!old.done || !now.done) {
      const order = old.done ? 1 : now.done ? -1 : old.compareName(now);
      if (order !== 0 || !old.hasSameEntry(now)) {
        const name = order <= 0 ? old.name() : now.name();
        record((prefix + name) as GitPath, order <= 0 ? old.entry() : null, order >= 0 ? now.entry() : null);
      }
      if (order <= 0) old.advance();
      if (order >= 0) now.advance();
      // A subtree counts each time it is named, and each of the two trees may be as large as the limit.
      checkLimit('tree_entries', ++entries >> 1);
    }
  }

  for (let depth = 0; level.length > 0; depth++) {
    checkLimit('tree_depth', depth);
    const batches = readInBatches(reader, 'tree', level, (pair) =>
      [pair.old, pair.new].filter((id) => id !== EMPTY_TREE),
    );
    level = [];
    for await (const { items, content } of batches) {
      const open = (id: ObjectId): TreeCursor => new TreeCursor(id === EMPTY_TREE ? NO_ENTRIES : content(id));
      for (const pair of items) compare(pair.prefix, open(pair.old), open(pair.new));
    }
  }
  return changes.sort((a, b) => comparePaths(a.path, b.path));
}

function* foldersAbove(path: string): Generator<string> {
  for (let slash = path.indexOf('/'); slash >= 0; slash = path.indexOf('/', slash + 1)) yield path.slice(0, slash);
}

function pathFilter(paths: readonly string[]): (path: string, isFolder: boolean) => boolean {
  const named = new Set(paths);
  const onTheWay = new Set(paths.flatMap((path) => [...foldersAbove(path)]));
  return (path, isFolder) =>
    named.has(path) ||
    (isFolder && onTheWay.has(path)) ||
    [...foldersAbove(path)].some((folder) => named.has(folder) || named.has(`${folder}/`));
}
