import type { BigIntStats } from 'node:fs';
import { hasCode } from '../../../shared/errors.ts';
import type { ObjectReader } from '../../../shared/git/object.ts';
import type { GitPath } from '../../../shared/git/path.ts';
import { readAs } from '../../../shared/git/readers.ts';
import { type Entry, MODE } from '../../../shared/git/tree.ts';
import type { ObjectId } from '../../../shared/ids.ts';
import { modeOf } from '../../capture/examine.ts';
import { readContent } from '../../capture/read-file.ts';
import type { ObjectSink } from '../../capture/sink.ts';
import { isStandIn, MAX_STAND_IN_BYTES } from '../../capture/stand-in.ts';
import type { DiskView } from './disk-view.ts';

export interface FileOnDisk {
  entry: Entry;
  stats: BigIntStats;
}

/** Null if it cannot be read, or will not hold still. With `keep`, its content goes to the sink. */
export async function readFile(
  disk: DiskView,
  path: GitPath,
  sink: ObjectSink,
  { keep }: { keep: boolean },
): Promise<FileOnDisk | null> {
  const reading = await readContent(disk.at(path), sink, () => keep);
  if (typeof reading === 'string' || !reading.steady) return null;
  const { id, stats } = reading;
  return { entry: { mode: modeOf(stats), id }, stats };
}

async function sizesIfPresent(reader: ObjectReader, ids: ObjectId[]): Promise<(number | null)[]> {
  try {
    return ids.length > 0 ? await reader.sizes(ids) : [];
  } catch (error) {
    if (!hasCode(error, 'missing_object')) throw error;
    if (ids.length === 1) return [null];
    const half = ids.length >> 1;
    return [...(await sizesIfPresent(reader, ids.slice(0, half))), ...(await sizesIfPresent(reader, ids.slice(half)))];
  }
}

/** Which of these blobs stand in for content that was not kept, and which the reader lacks. */
export async function findUnkept(
  reader: ObjectReader,
  entries: readonly (Entry | null)[],
): Promise<{ standIns: Set<ObjectId>; absent: Set<ObjectId> }> {
  const ids = [...new Set(entries.flatMap((entry) => (entry && entry.mode !== MODE.gitlink ? [entry.id] : [])))];
  const sizes = await sizesIfPresent(reader, ids);
  const small = await readAs(
    reader,
    'blob',
    ids.filter((_, at) => (sizes[at] ?? Infinity) <= MAX_STAND_IN_BYTES),
  );
  return {
    standIns: new Set([...small].flatMap(([id, blob]) => (isStandIn(blob) ? [id] : []))),
    absent: new Set(ids.filter((_, at) => sizes[at] === null)),
  };
}
