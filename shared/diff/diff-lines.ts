import { countSymbols, selectCandidates } from './candidates.ts';
import { bestBlockEnd } from './indent-heuristic.ts';
import { type LineSymbols, lineSymbols } from './line-symbols.ts';
import { Lines } from './lines.ts';
import { findMatches } from './myers.ts';
import { uint8s } from './slab.ts';
import { type ChooseEnd, slideBlocks } from './slide.ts';

/** Old lines that gave way to new ones. Lines are numbered from 0, ends are exclusive, and one side may be empty. */
export interface LineChange {
  oldStart: number;
  oldEnd: number;
  newStart: number;
  newEnd: number;
}

export interface LineDiffOptions {
  /** As `git diff -w`. */
  ignoreWhitespace?: boolean;
  /** On unless false, as in `git diff`. Git merges without it. */
  indentHeuristic?: boolean;
}

/** The changed ranges of two files, in order: the ones that `git diff` shows. */
export function diffLines(old: Buffer, now: Buffer, options: LineDiffOptions = {}): LineChange[] {
  return diffSplitLines(new Lines(old), new Lines(now), options);
}

export function diffSplitLines(old: Lines, now: Lines, options: LineDiffOptions = {}): LineChange[] {
  if (old.count === 0 || now.count === 0) {
    return old.count === now.count ? [] : [{ oldStart: 0, oldEnd: old.count, newStart: 0, newEnd: now.count }];
  }
  const symbols = options.ignoreWhitespace
    ? lineSymbols(old.withoutWhitespace(), now.withoutWhitespace())
    : lineSymbols(old, now);
  const [removed, added] = markChanges(symbols);
  const chooseEndIn =
    (lines: Lines): ChooseEnd =>
    (size, highest, lowest) =>
      options.indentHeuristic === false ? lowest : bestBlockEnd(lines, size, highest, lowest);
  slideBlocks(symbols.old, removed, added, chooseEndIn(old));
  slideBlocks(symbols.new, added, removed, chooseEndIn(now));
  return toRanges(removed, added);
}

/** A flag for each line of each file: 1 unless it is matched. */
function markChanges({ old, new: now, limit }: LineSymbols): [removed: Uint8Array, added: Uint8Array] {
  const shorter = Math.min(old.length, now.length);
  let head = 0;
  while (head < shorter && old[head] === now[head]) head++;
  let tail = 0;
  while (head + tail < shorter && old[old.length - 1 - tail] === now[now.length - 1 - tail]) tail++;

  const removed = uint8s(old.length).fill(1, head, old.length - tail);
  const added = uint8s(now.length).fill(1, head, now.length - tail);
  if (head + tail === shorter) return [removed, added];

  const left = selectCandidates(old, head, old.length - tail, countSymbols(now, limit));
  const right = selectCandidates(now, head, now.length - tail, countSymbols(old, limit));
  findMatches(left.symbols, right.symbols, (x, y, length) => {
    for (let nth = 0; nth < length; nth++) {
      removed[left.lines[x + nth] as number] = 0;
      added[right.lines[y + nth] as number] = 0;
    }
  });
  return [removed, added];
}

function toRanges(removed: Uint8Array, added: Uint8Array): LineChange[] {
  const changes: LineChange[] = [];
  for (let x = 0, y = 0; x < removed.length || y < added.length; x++, y++) {
    const oldStart = x;
    const newStart = y;
    while (x < removed.length && removed[x]) x++;
    while (y < added.length && added[y]) y++;
    if (x > oldStart || y > newStart) changes.push({ oldStart, oldEnd: x, newStart, newEnd: y });
  }
  return changes;
}
