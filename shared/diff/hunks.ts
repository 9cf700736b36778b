import { isAscii, isUtf8 } from 'node:buffer';
import type { LineChange } from './diff-lines.ts';
import { isWhitespace, type Lines, NEWLINE } from './lines.ts';
import type { PatchBuffer } from './patch-buffer.ts';

/** One side of a file: hunks are found in `stored`, and every byte printed comes from `shown`. */
export interface SideLines {
  stored: Lines;
  shown: Lines;
}

const CONTEXT = 0x20;
const ADDED = 0x2b;
const REMOVED = 0x2d;
const MAX_HEADING_BYTES = 80;
const STARTS_HEADING = Array.from({ length: 256 }, (_, byte) => /[A-Za-z_$]/.test(String.fromCharCode(byte)));

export function writeHunks(
  out: PatchBuffer,
  changes: readonly LineChange[],
  old: SideLines,
  now: SideLines,
  context: number,
): void {
  let heading: Buffer | undefined;
  let searched = 0;
  for (const hunk of groupChanges(changes, context)) {
    const first = hunk[0] as LineChange;
    const last = hunk.at(-1) as LineChange;
    const above = Math.min(context, first.oldStart);
    const below = Math.min(context, old.stored.count - last.oldEnd);
    const oldStart = first.oldStart - above;
    heading = findHeading(old, searched, oldStart) ?? heading;
    searched = oldStart;

    let line = first.newStart - above;
    out.ascii(`@@ -${range(oldStart, last.oldEnd + below)} +${range(line, last.newEnd + below)} @@`);
    if (heading) out.prefixed(CONTEXT, heading, 0, heading.length);
    out.ascii('\n');
    for (const change of hunk) {
      writeLines(out, CONTEXT, now.shown, line, change.newStart);
      writeLines(out, REMOVED, old.shown, change.oldStart, change.oldEnd);
      writeLines(out, ADDED, now.shown, change.newStart, change.newEnd);
      line = change.newEnd;
    }
    writeLines(out, CONTEXT, now.shown, line, line + below);
  }
}

/** Changes whose context would touch share a hunk. */
function groupChanges(changes: readonly LineChange[], context: number): LineChange[][] {
  const hunks: LineChange[][] = [];
  let end = -Infinity;
  for (const change of changes) {
    if (change.oldStart - end > 2 * context) hunks.push([change]);
    else hunks.at(-1)?.push(change);
    end = change.oldEnd;
  }
  return hunks;
}

function range(start: number, end: number): string {
  if (end === start) return `${start},0`;
  return end === start + 1 ? `${end}` : `${start + 1},${end - start}`;
}

function writeLines(out: PatchBuffer, sign: number, lines: Lines, start: number, end: number): void {
  if (start === end) return;
  out.reserve(lines.start(end) - lines.start(start) + end - start);
  for (let line = start; line < end; line++) out.prefixed(sign, lines.data, lines.start(line), lines.start(line + 1));
  if (lines.data[lines.start(end) - 1] !== NEWLINE) out.ascii('\n\\ No newline at end of file\n');
}

/** The last line from `start` to `end` that starts like a function's definition. */
function findHeading({ stored, shown }: SideLines, start: number, end: number): Buffer | undefined {
  for (let line = end - 1; line >= start; line--) {
    if (STARTS_HEADING[stored.data[stored.start(line)] as number]) return shorten(shown.slice(line, line + 1));
  }
  return undefined;
}

/** Git cuts a heading to length, trims it, and then stops at the first thing that is not a character. */
function shorten(line: Buffer): Buffer {
  let end = Math.min(line.length, MAX_HEADING_BYTES);
  while (end > 0 && isWhitespace(line[end - 1])) end--;
  if (isAscii(line)) return line.subarray(0, end);
  while (!isUtf8(line.subarray(0, end))) end--;
  const heading = line.subarray(0, end);
  const text = heading.toString();
  const nonCharacter = text.search(/[\ufffe\uffff]/);
  return nonCharacter < 0 ? heading : Buffer.from(text.slice(0, nonCharacter));
}
