import { type Entry, MODE } from '../git/tree.ts';
import type { ObjectId } from '../ids.ts';
import { countLines } from './lines.ts';

const SNIFFED_BYTES = 8000;
const MAX_LINES = 12_000_000;
const NOTHING = Buffer.alloc(0);

/** Git's test: a NUL byte near the start. */
export function isBinary(data: Buffer): boolean {
  return data.subarray(0, SNIFFED_BYTES).includes(0);
}

/** Whether a diff says only that two contents differ: one is binary, or their lines would not fit in memory. */
export function isShownAsBinary(old: Buffer, now: Buffer): boolean {
  if (isBinary(old) || isBinary(now)) return true;
  return old.length + now.length > MAX_LINES && countLines(old) + countLines(now) > MAX_LINES;
}

/** The blobs behind these sides of a change. A gitlink names a commit of another repository, so it has none. */
export function blobIds(...sides: (Entry | null)[]): ObjectId[] {
  return sides.filter((side): side is Entry => side !== null && side.mode !== MODE.gitlink).map(({ id }) => id);
}

/** What a diff shows for one side of a change. */
export function sideContent(side: Entry | null, blob: (id: ObjectId) => Buffer): Buffer {
  if (!side) return NOTHING;
  return side.mode === MODE.gitlink ? Buffer.from(`Subproject commit ${side.id}\n`) : blob(side.id);
}
