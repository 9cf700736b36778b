import type { ObjectReader } from '../git/object.ts';
import { readInBatches } from '../git/readers.ts';
import type { ObjectId } from '../ids.ts';
import { MiB } from '../limits.ts';
import type { FileChange } from './change.ts';
import { blobIds } from './content.ts';
import { filePatch, type PatchOptions } from './file-patch.ts';

export type { PatchOptions };

/** Enough for nearly any piece of a diff to take one wave, and little to waste when the reader stops early. */
const BATCH_BYTES = 8 * MiB;
const BATCH_FILES = 2048;

/** What `git diff` prints, as one Buffer for each of `files`. Nothing is read or compared until it is asked for. */
export async function* writePatch(
  reader: ObjectReader,
  files: readonly FileChange[],
  options: PatchOptions = {},
  /** How many files the caller expects to ask for. Any more cost another wave. */
  expected: number = BATCH_FILES,
): AsyncGenerator<Buffer> {
  let end = Math.min(expected, BATCH_FILES);
  for (let start = 0; start < files.length; start = end, end += BATCH_FILES) {
    const some = files.slice(start, end);
    for await (const { items, content } of readInBatches(reader, 'blob', some, blobsToCompare, BATCH_BYTES)) {
      for (const file of items) yield filePatch(file, content, options);
    }
  }
}

function blobsToCompare({ old, new: now, status }: FileChange): ObjectId[] {
  return old?.id === now?.id && status !== 'type_changed' ? [] : blobIds(old, now);
}
