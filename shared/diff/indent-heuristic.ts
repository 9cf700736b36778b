import { isWhitespace, type Lines } from './lines.ts';

const BLANK = -1;
const MAX_INDENT = 200;
const MAX_BLANK_LINES = 20;
const MAX_SLIDE = 100;

/** What makes a place for a block's edge look wrong. The figures must be git's, for the same hunks to come out. */
const PENALTY = {
  startOfFile: 1,
  endOfFile: 21,
  blankAbove: -30,
  blankBelow: -24,
  deeper: { tight: -4, spaced: 10 },
  shallowerThenDeeper: { tight: 24, spaced: 17 },
  shallower: { tight: 23, spaced: 17 },
  moreIndented: 60,
} as const;

interface Edge {
  indent: number;
  penalty: number;
}

function indentOf(lines: Lines, line: number): number {
  let indent = 0;
  for (let at = lines.start(line), end = lines.start(line + 1); at < end; at++) {
    const byte = lines.data[at];
    if (!isWhitespace(byte)) return indent;
    if (byte === 0x20) indent++;
    else if (byte === 0x09) indent += 8 - (indent % 8);
    if (indent >= MAX_INDENT) return MAX_INDENT;
  }
  return BLANK;
}

/** The nearest text from `line` on, upwards or downwards, and the blank lines before it. */
function nearestText(lines: Lines, line: number, direction: 1 | -1): { indent: number; blanks: number } {
  let blanks = 0;
  for (let at = line; at >= 0 && at < lines.count; at += direction) {
    const indent = indentOf(lines, at);
    if (indent !== BLANK) return { indent, blanks };
    if (++blanks === MAX_BLANK_LINES) return { indent: 0, blanks };
  }
  return { indent: BLANK, blanks };
}

/** Judges an edge just above `line`. */
function judgeEdge(lines: Lines, line: number): Edge {
  const above = nearestText(lines, line - 1, -1);
  const further = nearestText(lines, line + 1, 1);
  const own = line < lines.count ? indentOf(lines, line) : BLANK;
  const indent = own === BLANK ? further.indent : own;
  const blanksBelow = own === BLANK ? further.blanks + 1 : 0;

  let penalty = above.blanks * PENALTY.blankAbove + blanksBelow * PENALTY.blankBelow;
  if (line === 0) penalty += PENALTY.startOfFile;
  if (line === lines.count) penalty += PENALTY.endOfFile;
  if (indent !== BLANK && above.indent !== BLANK && indent !== above.indent) {
    const shape = indent > above.indent ? 'deeper' : further.indent > indent ? 'shallowerThenDeeper' : 'shallower';
    penalty += PENALTY[shape][above.blanks + blanksBelow > 0 ? 'spaced' : 'tight'];
  }
  return { indent, penalty };
}

/** Where a block of `size` changed lines reads best, given that it may end anywhere from `highest` to `lowest`. */
export function bestBlockEnd(lines: Lines, size: number, highest: number, lowest: number): number {
  let best: (Edge & { end: number }) | undefined;
  for (let end = Math.max(highest, lowest - size - 1, lowest - MAX_SLIDE); end <= lowest; end++) {
    const top = judgeEdge(lines, end - size);
    const bottom = judgeEdge(lines, end);
    const indent = top.indent + bottom.indent;
    const penalty = top.penalty + bottom.penalty;
    if (!best || penalty + PENALTY.moreIndented * Math.sign(indent - best.indent) <= best.penalty) {
      best = { indent, penalty, end };
    }
  }
  return best?.end ?? lowest;
}
