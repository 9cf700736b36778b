import { sumBy } from '../collections.ts';
import { tooMuchWork } from '../git/damage.ts';
import type { ObjectReader } from '../git/object.ts';
import { readInBatches, readSizes } from '../git/readers.ts';
import type { ObjectId } from '../ids.ts';
import { GiB } from '../limits.ts';
import type { SidePair } from './change.ts';
import { blobIds } from './content.ts';

/** A few large blobs can be paired in very many ways. An honest diff compares each about once. */
const MAX_REPEATS = 8;
const FREE_BYTES = 1 * GiB;

/** A result for each pair, in order. Pairs with the same two contents are read and compared once. */
export async function comparePairs<Result>(
  reader: ObjectReader,
  pairs: readonly SidePair[],
  compare: (pair: SidePair, blob: (id: ObjectId) => Buffer) => Result,
): Promise<Result[]> {
  const keys = pairs.map(({ old, new: now }) => `${old?.mode}${old?.id}${now?.mode}${now?.id}`);
  const distinct = [...new Map(keys.map((key, at) => [key, pairs[at] as SidePair]))];
  const needs = ([, pair]: [string, SidePair]): ObjectId[] => blobIds(pair.old, pair.new);
  await checkWork(reader, distinct.flatMap(needs));

  const results = new Map<string, Result>();
  for await (const { items, content } of readInBatches(reader, 'blob', distinct, needs)) {
    for (const [key, pair] of items) results.set(key, compare(pair, content));
  }
  return keys.map((key) => results.get(key) as Result);
}

async function checkWork(reader: ObjectReader, ids: ObjectId[]): Promise<void> {
  if (new Set(ids).size === ids.length) return;
  const sizes = await readSizes(reader, ids);
  const stored = sumBy([...sizes.values()], (size) => size);
  const compared = sumBy(ids, (id) => sizes.get(id) as number);
  if (compared <= FREE_BYTES + MAX_REPEATS * stored) return;
  throw tooMuchWork(
    `This diff would compare ${compared} bytes, made of copies of only ${stored}. Ignore the copies, or ask for fewer paths.`,
  );
}
