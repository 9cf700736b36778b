import { comparePaths, type GitPath } from '../git/path.ts';
import type { Entry } from '../git/tree.ts';

/** At least one side is there. */
export interface SidePair {
  old: Entry | null;
  new: Entry | null;
}

/** One path that differs between two trees. Neither side is a folder. */
export interface TreeChange extends SidePair {
  path: GitPath;
}

export type FileStatus = 'added' | 'modified' | 'deleted' | 'renamed' | 'type_changed';

/** One file of a diff, after renames are paired. */
export interface FileChange extends TreeChange {
  status: FileStatus;
  /** Where a renamed file was. */
  oldPath: GitPath | null;
  /** Of a renamed file, in percent. */
  similarity: number | null;
}

export function isSameEntry(a: Entry | null, b: Entry | null): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

/** The changes from A to C, given those from A to B and from B to C. Reads nothing. */
export function composeChanges(first: readonly TreeChange[], second: readonly TreeChange[]): TreeChange[] {
  const byPath = new Map(first.map((change) => [change.path, change]));
  for (const change of second) {
    byPath.set(change.path, { path: change.path, old: (byPath.get(change.path) ?? change).old, new: change.new });
  }
  return [...byPath.values()]
    .filter((change) => !isSameEntry(change.old, change.new))
    .sort((a, b) => comparePaths(a.path, b.path));
}
