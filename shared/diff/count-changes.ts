import type { ObjectReader } from '../git/object.ts';
import { readInBatches } from '../git/readers.ts';
import type { FileChange } from './change.ts';
import { blobIds, isBinary, sideContent } from './content.ts';
import { diffLines } from './diff-lines.ts';
import { countLines } from './lines.ts';

/** A line of `git diff --numstat`. A binary file has no lines. */
export interface FileCounts {
  insertions: number;
  deletions: number;
  binary: boolean;
  /** In bytes: of the new content, or of the old if the file was deleted. A gitlink's is 0. */
  size: number;
}

export type CountedChange = FileChange & FileCounts;

/** The same files in the same order, each with its counts. */
export async function countChanges(reader: ObjectReader, files: readonly FileChange[]): Promise<CountedChange[]> {
  const counted: CountedChange[] = [];
  for await (const { items, content } of readInBatches(reader, 'blob', files, (file) => blobIds(file.old, file.new))) {
    for (const file of items) {
      const old = sideContent(file.old, content);
      const now = sideContent(file.new, content);
      const binary = isBinary(old) || isBinary(now);
      const [shown] = blobIds(file.new ?? file.old);
      const lines = binary || file.old?.id === file.new?.id ? { insertions: 0, deletions: 0 } : changedLines(old, now);
      counted.push({ ...file, ...lines, binary, size: shown ? content(shown).length : 0 });
    }
  }
  return counted;
}

function changedLines(old: Buffer, now: Buffer): Pick<FileCounts, 'insertions' | 'deletions'> {
  if (old.length === 0 || now.length === 0) return { insertions: countLines(now), deletions: countLines(old) };
  const counts = { insertions: 0, deletions: 0 };
  for (const { oldStart, oldEnd, newStart, newEnd } of diffLines(old, now, { indentHeuristic: false })) {
    counts.insertions += newEnd - newStart;
    counts.deletions += oldEnd - oldStart;
  }
  return counts;
}
