import { randomInt } from 'node:crypto';
import type { Lines } from './lines.ts';

/** Two files with each line replaced by a number that only equal lines share. */
export interface LineSymbols {
  old: Int32Array;
  new: Int32Array;
  /** Every symbol is below this. */
  limit: number;
}

/** Unknown to whoever wrote the file, so that lines cannot be made to collide. No result depends on it. */
const SEED = randomInt(2 ** 31);
const MULTIPLIER = 0x2c1b3c6d;

function hashBytes(view: DataView, start: number, end: number): number {
  let hash = SEED;
  let at = start;
  for (; at + 4 <= end; at += 4) {
    hash = Math.imul(hash ^ view.getInt32(at, true), MULTIPLIER);
    hash = Math.imul(hash ^ (hash >>> 15), MULTIPLIER);
  }
  for (; at < end; at++) hash = Math.imul(hash ^ view.getUint8(at), MULTIPLIER);
  return hash ^ (hash >>> 15);
}

function sameBytes(a: DataView, aStart: number, b: DataView, bStart: number, length: number): boolean {
  let at = 0;
  for (; at + 4 <= length; at += 4) if (a.getInt32(aStart + at, true) !== b.getInt32(bStart + at, true)) return false;
  for (; at < length; at++) if (a.getUint8(aStart + at) !== b.getUint8(bStart + at)) return false;
  return true;
}

const viewOf = ({ data }: Lines): DataView => new DataView(data.buffer, data.byteOffset, data.length);

/** A line's symbol is the number of the first line like it, counting through the old file and on through the new. */
export function lineSymbols(old: Lines, now: Lines): LineSymbols {
  const limit = old.count + now.count;
  const symbols = new Int32Array(limit);
  const oldView = viewOf(old);
  const newView = viewOf(now);
  // An open-addressed table of symbols plus one, never more than two thirds full.
  const mask = 2 ** (32 - Math.clz32(limit + (limit >> 1))) - 1;
  const slots = new Int32Array(mask + 1);

  function isLine(line: number, view: DataView, start: number, length: number): boolean {
    const isOld = line < old.count;
    const starts = isOld ? old.starts : now.starts;
    const own = isOld ? line : line - old.count;
    const ownStart = starts[own] as number;
    if ((starts[own + 1] as number) - ownStart !== length) return false;
    return sameBytes(isOld ? oldView : newView, ownStart, view, start, length);
  }

  function intern(line: number, view: DataView, start: number, end: number): number {
    for (let slot = hashBytes(view, start, end) & mask; ; slot = (slot + 1) & mask) {
      const known = (slots[slot] as number) - 1;
      if (known < 0) {
        slots[slot] = line + 1;
        return line;
      }
      if (isLine(known, view, start, end - start)) return known;
    }
  }

  for (let line = 0; line < old.count; line++) {
    symbols[line] = intern(line, oldView, old.start(line), old.start(line + 1));
  }
  // Most of the new file repeats the old in order, so the next old line is tried before the table.
  for (let line = 0, guess = 0; line < now.count; line++) {
    const start = now.start(line);
    const end = now.start(line + 1);
    if (guess >= old.count || !isLine(guess, newView, start, end - start)) {
      guess = intern(old.count + line, newView, start, end);
      symbols[old.count + line] = guess;
    } else {
      symbols[old.count + line] = symbols[guess] as number;
    }
    guess++;
  }
  return { old: symbols.subarray(0, old.count), new: symbols.subarray(old.count), limit };
}
