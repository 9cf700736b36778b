import { mapInWaves } from '../in-waves.ts';
import { KiB, MiB } from '../limits.ts';
import { damaged } from './damage.ts';

export type ReadRange = (bundle: number, offset: number, length: number) => Promise<Buffer>;

export interface BundleRange {
  bundle: number;
  offset: number;
  length: number;
}

interface Request<Range> extends BundleRange {
  parts: Range[];
}

/** Skipping fewer bytes than this is not worth a request of its own. */
const SMALL_GAP_BYTES = 32 * KiB;
/** All that one wave may fetch and throw away. */
const MAX_WASTED_BYTES = 16 * MiB;

/** Joins ranges across their gaps, smallest first: all small gaps, then larger ones until one wave holds the rest. */
function coalesce<Range extends BundleRange>(ranges: readonly Range[], concurrency: number): Request<Range>[] {
  const sorted = ranges.toSorted((a, b) => a.bundle - b.bundle || a.offset - b.offset);
  const gaps = sorted.map((range, at) => {
    const before = sorted[at - 1];
    const bytes = before?.bundle === range.bundle ? range.offset - before.offset - before.length : Infinity;
    return { range, bytes: Math.max(bytes, 0) };
  });
  const joined = new Set<Range>();
  let wasted = 0;
  for (const { range, bytes } of gaps.filter((gap) => gap.bytes < Infinity).sort((a, b) => a.bytes - b.bytes)) {
    wasted += bytes;
    if (wasted > MAX_WASTED_BYTES || (bytes > SMALL_GAP_BYTES && sorted.length - joined.size <= concurrency)) break;
    joined.add(range);
  }

  const requests: Request<Range>[] = [];
  for (const range of sorted) {
    const last = requests.at(-1);
    if (last && joined.has(range)) {
      last.length = Math.max(last.length, range.offset + range.length - last.offset);
      last.parts.push(range);
    } else {
      requests.push({ bundle: range.bundle, offset: range.offset, length: range.length, parts: [range] });
    }
  }
  return requests;
}

export async function fetchRanges<Range extends BundleRange>(
  ranges: readonly Range[],
  readRange: ReadRange,
  concurrency: number,
): Promise<Map<Range, Buffer>> {
  const fetched = new Map<Range, Buffer>();
  const fetchOne = async ({ bundle, offset, length, parts }: Request<Range>): Promise<void> => {
    const bytes = await readRange(bundle, offset, length);
    if (bytes.length !== length) throw damaged('a bundle is shorter than its index says');
    for (const part of parts) {
      fetched.set(part, bytes.subarray(part.offset - offset, part.offset - offset + part.length));
    }
  };
  await mapInWaves(coalesce(ranges, concurrency), fetchOne, concurrency);
  return fetched;
}
