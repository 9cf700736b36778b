import { isBlank, matchAt, pastLineBreak } from './match.ts';
import type { Needle } from './needles.ts';
import type { Span } from './spans.ts';

const WORD = 4;
const GOLDEN_RATIO = 0x9e3779b1 | 0;

/**
 * Finds any number of needles in one pass that takes four bytes at a step. Every needle has at least seven bytes, so
 * wherever it lies, it holds one of the words that are read; a hash table of the needles' words rules out almost all.
 * A word with a line feed is also read with the break taken out, which finds wrapped needles at any width.
 */
export class NeedleSearch {
  readonly longest: number;
  private readonly shift: number;
  /** By hash, whether any entry has it: small enough to stay in the processor's cache. */
  private readonly filter: Int32Array;
  /** By the hash's upper bits, the first entry of a chain. Entry 0 ends every chain. */
  private readonly heads: Int32Array;
  /** Four numbers each: the word, the needle, the word's index in the needle, and the next entry. */
  private readonly entries: Int32Array;
  private readonly wrappedBytes = new Uint8Array(256);

  constructor(private readonly needles: readonly Needle[]) {
    const ranges = needles.map(indexedRange);
    const count = ranges.reduce((sum, [from, to]) => sum + to - from, 1);
    const bits = Math.min(24, Math.max(16, Math.ceil(Math.log2(count)) + 6));
    this.longest = needles.reduce((most, { bytes }) => Math.max(most, bytes.length), 0);
    this.shift = 32 - bits;
    this.filter = new Int32Array(1 << (bits - 5));
    this.heads = new Int32Array(1 << (bits - 5));
    this.entries = new Int32Array(count * 4);
    let entry = 4;
    for (const [number, { bytes, wraps }] of needles.entries()) {
      if (wraps) for (const byte of bytes) this.wrappedBytes[byte] = 1;
      const [from = 0, to = 0] = ranges[number] ?? [];
      for (let index = from; index < to; index++, entry += 4) this.add(entry, bytes.readInt32LE(index), number, index);
    }
  }

  private add(entry: number, word: number, needle: number, index: number): void {
    const hash = Math.imul(word, GOLDEN_RATIO) >>> this.shift;
    const slot = hash >>> 5;
    this.filter[slot] = (this.filter[slot] ?? 0) | (1 << hash);
    this.entries[entry] = word;
    this.entries[entry + 1] = needle;
    this.entries[entry + 2] = index;
    this.entries[entry + 3] = this.heads[slot] ?? 0;
    this.heads[slot] = entry;
  }

  /** Every occurrence, overlapping ones included; or, with `firstOnly`, at least one if there is any. */
  spans(data: Buffer, firstOnly = false): Span[] {
    const found: Found = { spans: [], wholeUntil: new Map() };
    if (this.needles.length === 0) return found.spans;
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    for (let at = this.nextCandidate(data, view, 0); at >= 0; at = this.nextCandidate(data, view, at + WORD)) {
      const word = view.getInt32(at, true);
      if (lineFeedsIn(word) !== 0) this.collect(data, pastBlanks(data, at), wordAcrossBreaks(data, at), true, found);
      this.collect(data, at, word, false, found);
      if (firstOnly && found.spans.length > 0) break;
    }
    return found.spans;
  }

  private nextCandidate(data: Buffer, view: DataView, from: number): number {
    const { filter, shift, wrappedBytes } = this;
    for (let at = from, last = data.length - WORD; at <= last; at += WORD) {
      const word = view.getInt32(at, true);
      if (passes(filter, shift, word)) return at;
      const feeds = lineFeedsIn(word);
      if (feeds === 0 || !mayWrap(data, at, feeds, wrappedBytes)) continue;
      if (passes(filter, shift, wordAcrossBreaks(data, at))) return at;
    }
    return -1;
  }

  private collect(data: Buffer, at: number, word: number, wrappedOnly: boolean, found: Found): void {
    const { entries } = this;
    const slot = Math.imul(word, GOLDEN_RATIO) >>> (this.shift + 5);
    for (let entry = this.heads[slot] ?? 0; entry !== 0; entry = entries[entry + 3] ?? 0) {
      const needle = entries[entry] === word ? this.needles[entries[entry + 1] ?? 0] : undefined;
      if (!needle || (wrappedOnly && !needle.wraps)) continue;
      if (needle.wraps && at + WORD <= (found.wholeUntil.get(needle) ?? 0)) continue;
      const match = matchAt(data, at, needle, entries[entry + 2] ?? 0);
      if (!match) continue;
      for (const span of match.spans) found.spans.push(span);
      if (match.whole) found.wholeUntil.set(needle, match.spans.at(-1)?.end ?? 0);
    }
  }
}

interface Found {
  readonly spans: Span[];
  /** Where each needle's last whole occurrence ends, so that its further words are not followed again. */
  readonly wholeUntil: Map<Needle, number>;
}

/** Any word of a wrapped needle may be the one that is read. For the rest, four in a row cover every alignment. */
function indexedRange({ bytes, wraps }: Needle): [number, number] {
  if (wraps) return [0, bytes.length - WORD + 1];
  const middle = (bytes.length - 7) >> 1;
  return [middle, middle + WORD];
}

function passes(filter: Int32Array, shift: number, word: number): boolean {
  const hash = Math.imul(word, GOLDEN_RATIO) >>> shift;
  return ((filter[hash >>> 5] ?? 0) & (1 << hash)) !== 0;
}

/** Sets the top bit of the word's first line feed; zero if it has none. */
function lineFeedsIn(word: number): number {
  const zeroed = word ^ 0x0a0a0a0a;
  return ((zeroed - 0x01010101) | 0) & ~zeroed & 0x80808080;
}

/** Whether the word at `at` has a line break that follows a byte of some wrapped needle. Most lines of code do not. */
function mayWrap(data: Buffer, at: number, feeds: number, wrappedBytes: Uint8Array): boolean {
  let before = at + ((31 - Math.clz32(feeds & -feeds)) >> 3) - 1;
  for (const floor = before - 8; before > 0 && before > floor && isBlank(data[before]); ) before--;
  return before >= 0 && wrappedBytes[data[before] ?? 0] === 1;
}

/** Stops after a stretch that no indentation reaches, so that a file of blank lines is not read once a word. */
function pastBlanks(data: Buffer, from: number): number {
  const limit = Math.min(data.length, from + 256);
  let at = from;
  while (at < limit && isBlank(data[at])) at++;
  return at;
}

/** The four bytes that stand from `from` on, once line breaks and indentation are taken out. */
function wordAcrossBreaks(data: Buffer, from: number): number {
  let at = pastBlanks(data, from);
  if (at >= data.length || isBlank(data[at])) return 0;
  let word = 0;
  for (let shift = 0; shift < 32 && at < data.length; shift += 8, at++) {
    const byte = data[at] ?? 0;
    if (byte <= 32 || byte === 92) at = pastLineBreak(data, at, 1);
    word |= (data[at] ?? 0) << shift;
  }
  return word;
}
