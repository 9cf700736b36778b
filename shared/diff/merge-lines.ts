import { isBinary } from './content.ts';
import { diffSplitLines, type LineChange } from './diff-lines.ts';
import { Lines } from './lines.ts';

/** Numbered from 0, with an exclusive end. */
export interface LineRange {
  start: number;
  end: number;
}

export interface MergeConflict {
  base: LineRange;
  ours: LineRange;
  theirs: LineRange;
}

export interface MergeResult {
  /** Null if there is any conflict. */
  merged: Buffer | null;
  conflicts: MergeConflict[];
}

/** One side's changes, taken in order. */
class Side {
  readonly lines: Lines;
  private readonly changes: LineChange[];
  private taken = 0;
  /** What to add to a line of the base, below the changes taken, to find it here. */
  shift = 0;

  constructor(base: Lines, data: Buffer) {
    this.lines = new Lines(data);
    this.changes = diffSplitLines(base, this.lines, { indentHeuristic: false });
  }

  get nextStart(): number {
    return this.changes[this.taken]?.oldStart ?? Infinity;
  }

  /** Takes the next change, and gives where it ends in the base. */
  take(): number {
    const { oldEnd, newEnd } = this.changes[this.taken++] as LineChange;
    this.shift = newEnd - oldEnd;
    return oldEnd;
  }
}

/**
 * A three-way merge. As in git, changes that overlap or touch conflict unless they are the same, and so do two
 * different changes to a binary file.
 */
export function mergeLines(base: Buffer, ours: Buffer, theirs: Buffer): MergeResult {
  const whole = pick(base, ours, theirs);
  if (whole) return { merged: whole, conflicts: [] };
  const baseLines = new Lines(base);
  if ([base, ours, theirs].some(isBinary)) {
    const all = (data: Buffer): LineRange => ({ start: 0, end: new Lines(data).count });
    return { merged: null, conflicts: [{ base: all(base), ours: all(ours), theirs: all(theirs) }] };
  }

  const our = new Side(baseLines, ours);
  const their = new Side(baseLines, theirs);
  const earlier = (): Side => (our.nextStart <= their.nextStart ? our : their);
  const parts: Buffer[] = [];
  const conflicts: MergeConflict[] = [];
  let done = 0;
  for (let start = earlier().nextStart; start < Infinity; start = earlier().nextStart) {
    parts.push(baseLines.slice(done, start));
    const ourStart = start + our.shift;
    const theirStart = start + their.shift;
    for (done = start; earlier().nextStart <= done; ) done = Math.max(done, earlier().take());
    const region = {
      base: { start, end: done },
      ours: { start: ourStart, end: done + our.shift },
      theirs: { start: theirStart, end: done + their.shift },
    };
    const part = pick(
      baseLines.slice(start, done),
      our.lines.slice(ourStart, region.ours.end),
      their.lines.slice(theirStart, region.theirs.end),
    );
    if (part) parts.push(part);
    else conflicts.push(region);
  }
  parts.push(baseLines.slice(done, baseLines.count));
  return { merged: conflicts.length > 0 ? null : Buffer.concat(parts), conflicts };
}

function pick(base: Buffer, ours: Buffer, theirs: Buffer): Buffer | undefined {
  if (ours.equals(base)) return theirs;
  return theirs.equals(base) || theirs.equals(ours) ? ours : undefined;
}
