import { roughSquareRoot } from './myers.ts';
import { int32s, uint8s } from './slab.ts';

/** How often the other file holds a line. */
const ABSENT = 0;
const RARE = 1;
const COMMON = 2;

const ALWAYS_COMMON = 1024;
const NEIGHBOURHOOD = 100;

/** The lines of one file that are worth searching for a match. */
export interface Candidates {
  symbols: Int32Array;
  /** Where each is in the file. */
  lines: Int32Array;
}

export function countSymbols(symbols: Int32Array, limit: number): Int32Array {
  const counts = int32s(limit);
  for (let line = 0; line < symbols.length; line++) (counts[symbols[line] as number] as number)++;
  return counts;
}

/**
 * Of the lines from `start` to `end`, leaves out those that the other file lacks, and very common ones (a blank, a
 * brace) that stand among such lines: matching those would only chop a rewritten block into pieces.
 */
export function selectCandidates(symbols: Int32Array, start: number, end: number, inOther: Int32Array): Candidates {
  const commonFrom = Math.min(roughSquareRoot(symbols.length), ALWAYS_COMMON);
  const kinds = uint8s(end - start);
  for (let line = start; line < end; line++) {
    const count = inOther[symbols[line] as number] as number;
    kinds[line - start] = count === 0 ? ABSENT : count < commonFrom ? RARE : COMMON;
  }

  const absentBefore = int32s(kinds.length + 1);
  for (let at = 0; at < kinds.length; at++) {
    absentBefore[at + 1] = (absentBefore[at] as number) + (kinds[at] === ABSENT ? 1 : 0);
  }
  const absentIn = (from: number, to: number): number => (absentBefore[to] as number) - (absentBefore[from] as number);

  const kept = { symbols: int32s(kinds.length), lines: int32s(kinds.length) };
  let count = 0;
  // The stretch without a rare line that `at` lies in.
  for (let at = 0, stretchStart = 0, stretchEnd = 0; at < kinds.length; at++) {
    if (kinds[at] === ABSENT) continue;
    if (kinds[at] === RARE) {
      stretchStart = at + 1;
    } else {
      for (stretchEnd = Math.max(stretchEnd, at); stretchEnd < kinds.length && kinds[stretchEnd] !== RARE; )
        stretchEnd++;
      const from = Math.max(stretchStart, at - NEIGHBOURHOOD);
      const to = Math.min(stretchEnd, at + NEIGHBOURHOOD + 1);
      if (isDrowned(absentIn(from, at), absentIn(at, to), to - from)) continue;
    }
    kept.symbols[count] = symbols[start + at] as number;
    kept.lines[count++] = start + at;
  }
  return { symbols: kept.symbols.subarray(0, count), lines: kept.lines.subarray(0, count) };
}

/** Absent lines on both sides, and over three of them for each common line, the line itself counting twice. */
function isDrowned(absentAbove: number, absentBelow: number, span: number): boolean {
  const absent = absentAbove + absentBelow;
  return absentAbove > 0 && absentBelow > 0 && absent > 3 * (span - absent + 1);
}
