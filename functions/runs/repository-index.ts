import type { StoredObject } from '../../shared/format/fields.ts';
import { derivedKey, runPrefix } from '../../shared/format/keys.ts';
import type { StoredBundle } from '../../shared/format/log-entry.ts';
import type { ObjectReader } from '../../shared/git/object.ts';
import { ObjectIndex } from '../../shared/git/object-index.ts';
import { type ListedReader, layerReaders } from '../../shared/git/readers.ts';
import type { ObjectId, RunId } from '../../shared/ids.ts';
import type { Repository } from '../../shared/run/timeline.ts';
import { type Derived, readDerived } from '../log/derived.ts';
import { mapInWaves } from '../log/in-waves.ts';
import type { ObjectStore } from '../storage/object-store.ts';
import { nameKey } from './rows.ts';
import { type AnyBundle, areLight, type Shelf } from './shelf.ts';

interface Contents {
  changed_at: number;
  /** The steps and small fills, by their number in the index. */
  merged: StoredObject[];
  /** Bases and large fills. They keep their own indexes, so that a large tree does not slow every write and diff. */
  apart: AnyBundle[];
}

/** Where every object of one repository of a run is. */
export interface RepositoryIndex extends Contents {
  index: ObjectIndex;
}

export const repositoryKey = (run: RunId, name: string, file: string): string =>
  derivedKey(`${runPrefix(run)}repositories/${nameKey(name)}/${file}`);

export const indexKey = (run: RunId, name: string): string => repositoryKey(run, name, 'objects.gz');

export const changeListKey = (run: RunId, name: string): string => repositoryKey(run, name, 'changes.gz');

export async function readIndex(
  objects: ObjectStore,
  run: RunId,
  name: string,
): Promise<{ cached: RepositoryIndex | undefined; etag: string | undefined }> {
  const { value, etag } = await readDerived<Contents>(objects, indexKey(run, name));
  try {
    return { cached: value?.bytes && { ...value.record, index: ObjectIndex.from(value.bytes) }, etag };
  } catch {
    return { cached: undefined, etag };
  }
}

export function encodeIndex({ index, ...record }: RepositoryIndex): Derived<Contents> {
  return { record, bytes: index.bytes };
}

const distinct = <T extends StoredObject>(bundles: T[]): T[] => [...new Map(bundles.map((b) => [b.key, b])).values()];

/** Adds to `cached` what it lacks. One that holds a bundle of a retired revision is not built on. */
export async function updateIndex(
  shelf: Shelf,
  { checkpoints, trees }: Repository,
  changed_at: number,
  cached: RepositoryIndex | undefined,
): Promise<RepositoryIndex> {
  if (cached && cached.changed_at >= changed_at) return cached;
  const fills = trees.map(({ fill }) => fill);
  const steps = checkpoints.flatMap(({ step }): StoredBundle[] => (step ? [step] : []));
  const wanted = new Map([...steps, ...fills.filter((fill) => areLight([fill]))].map((one) => [one.key, one]));
  const kept = cached?.merged.every(({ key }) => wanted.has(key)) ? cached : undefined;
  for (const { key } of kept?.merged ?? []) wanted.delete(key);

  const before = kept?.merged ?? [];
  const fresh = [...wanted.values()];
  const indexes = await mapInWaves(fresh, async (one, at) => renumbered(await shelf.index(one), before.length + at));
  return {
    changed_at,
    merged: [...before, ...fresh.map(({ key, version, sha256, size }) => ({ key, version, sha256, size }))],
    apart: distinct([...fills.filter((fill) => !areLight([fill])), ...trees.flatMap(({ base }) => base?.bundle ?? [])]),
    index: ObjectIndex.merge([...(kept ? [kept.index] : []), ObjectIndex.merge(indexes)]),
  };
}

function renumbered(index: ObjectIndex, bundle: number): ObjectIndex {
  const records = Array.from({ length: index.count }, (_, number) => index.record(number));
  const entries = records.map((one) => ({ ...one, base: one.base === null ? null : index.record(one.base).id }));
  return ObjectIndex.build(bundle, entries);
}

/** Reads anything in the repository. The indexes kept apart are loaded only once an id is not found. */
export function indexedObjects(shelf: Shelf, { index, merged, apart }: RepositoryIndex): ObjectReader {
  const near = shelf.reader(index, merged);
  let all: Promise<ObjectReader> | undefined;

  async function readerOf(ids: readonly ObjectId[]): Promise<ObjectReader> {
    if (ids.every((id) => near.has(id))) return near;
    all ??= bundleReaders(shelf, apart).then((far) => layerReaders(near, ...far, near));
    return all;
  }

  return {
    read: async (ids) => (await readerOf(ids)).read(ids),
    sizes: async (ids) => (await readerOf(ids)).sizes(ids),
  };
}

function bundleReaders(shelf: Shelf, bundles: readonly AnyBundle[]): Promise<ListedReader[]> {
  return mapInWaves(bundles, async (bundle) => shelf.reader(await shelf.index(bundle), [bundle]));
}

/** Light bundles come whole, in one wave, and are then read from memory. */
export async function bundledObjects(shelf: Shelf, bundles: readonly AnyBundle[]): Promise<ObjectReader> {
  const indexes = await Promise.all(bundles.map(async (bundle, at) => renumbered(await shelf.index(bundle), at)));
  return shelf.reader(ObjectIndex.merge(indexes), bundles);
}
