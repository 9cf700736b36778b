import { DiffRowCursor, LineDiffRangeCache, processFile } from '@pierre/diffs';
import { sumBy } from '../../../shared/collections.ts';
import { splitSections } from './sections.ts';

export type Range = readonly [start: number, end: number];

export interface Line {
  kind: 'added' | 'removed' | 'context';
  text: string;
  oldNumber: number | null;
  newNumber: number | null;
  ending: 'lf' | 'crlf' | 'none';
  /** The words that differ from the line that it is paired with. */
  changed: readonly Range[];
}

export interface Hunk {
  header: string;
  unified: Line[];
  split: [old: Line | null, now: Line | null][];
}

const LONGEST_COMPARED_LINE = 1000;
/** Comparing words costs the square of a line's length, so one file gets only this much of it. */
const WORD_BUDGET = 40_000_000;
/** Where more of a line than this differs, marking the words is noise. */
const MOST_CHANGED = 0.7;

type Sides = Record<'old' | 'new', Pick<Line, 'text' | 'ending'>[]>;

/** The parser's own copy of a line drops a carriage return at the end of a file, and a reviewer should see it. */
function sidesOf(body: string): Sides {
  const sides: Sides = { old: [], new: [] };
  const lines = body.split('\n');
  for (const [at, line] of lines.entries()) {
    const ending = lines[at + 1]?.startsWith('\\') ? 'none' : line.endsWith('\r') ? 'crlf' : 'lf';
    const text = line.slice(1, ending === 'crlf' ? -1 : undefined);
    if (line[0] === ' ' || line[0] === '-') sides.old.push({ text, ending });
    if (line[0] === ' ' || line[0] === '+') sides.new.push({ text, ending });
  }
  return sides;
}

function lineAt(sides: Sides, row: DiffRowCursor, side: keyof Sides): Line {
  const isOld = side === 'old';
  const content = sides[side][isOld ? row.deletionLineIndex : row.additionLineIndex];
  if (!content) throw new Error('The diff is not as git prints one.');
  const isContext = row.type !== 'change';
  return {
    ...content,
    kind: isContext ? 'context' : isOld ? 'removed' : 'added',
    oldNumber: isContext || isOld ? row.deletionLineNumber : null,
    newNumber: isContext || !isOld ? row.additionLineNumber : null,
    changed: [],
  };
}

const isMostly = (ranges: readonly Range[], { text }: Line): boolean =>
  sumBy(ranges, ([start, end]) => end - start) > text.trim().length * MOST_CHANGED;

function markChangedWords(hunks: Hunk[]): void {
  const words = new LineDiffRangeCache('word-alt', LONGEST_COMPARED_LINE);
  let spent = 0;
  for (const [old, now] of hunks.flatMap(({ split }) => split)) {
    if (!old || !now || old === now || spent > WORD_BUDGET) continue;
    spent += Math.min(old.text.length, LONGEST_COMPARED_LINE) * Math.min(now.text.length, LONGEST_COMPARED_LINE);
    const { deletion, addition } = words.get(0, old.text, now.text);
    if (!isMostly(deletion, old) || !isMostly(addition, now)) [old.changed, now.changed] = [deletion, addition];
  }
}

/** Git's order: each run of changes gives all its removed lines, and then all its added ones. */
function unify(split: Hunk['split']): Line[] {
  const lines: Line[] = [];
  let added: Line[] = [];
  const flush = (): void => {
    for (const line of added) lines.push(line);
    added = [];
  };
  for (const [old, now] of split) {
    if (old === now) flush();
    else if (now) added.push(now);
    if (old) lines.push(old);
  }
  flush();
  return lines;
}

function hunksOfSection(section: string): Hunk[] {
  const start = section.indexOf('\n@@ ');
  if (start < 0) return [];
  const body = section.slice(start);
  const sides = sidesOf(body);
  // The file list has the names, so the parser is spared the odd ones.
  const diff = processFile(`diff --git a/file b/file${body}`, { isGitDiff: true });
  if (!diff) return [];
  const splits = diff.hunks.map((): Hunk['split'] => []);
  for (const row = new DiffRowCursor({ diff, diffStyle: 'split' }); row.next(); ) {
    const now = row.hasAddition ? lineAt(sides, row, 'new') : null;
    const old = row.type !== 'change' ? now : row.hasDeletion ? lineAt(sides, row, 'old') : null;
    splits[row.hunkIndex]?.push([old, now]);
  }
  return splits.map((split, at) => ({
    header: diff.hunks[at]?.hunkSpecs?.trimEnd() ?? '',
    unified: unify(split),
    split,
  }));
}

/** One file's part of a patch, which may be cut short, as the rows of both views. */
export function hunksOf(part: string): Hunk[] {
  const hunks = splitSections(part).flatMap(hunksOfSection);
  markChangedWords(hunks);
  return hunks;
}
