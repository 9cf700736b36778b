import type { ObjectId } from '../../shared/ids.ts';
import { KiB } from '../../shared/limits.ts';
import type { BaseCatalog, OfferedBase } from './shipment.ts';

const ID_BYTES = 20;
const MAX_CANDIDATES = 5;
/** Once a fill would repeat this share of the committed tree, a new base pays for itself within a few runs. */
const LARGE_FILL_SHARE = 0.2;
const SMALL_FILL_BYTES = 64 * KiB;

export interface WantedBase {
  remote: string;
  tree: ObjectId;
  /** All that `tree` reaches. */
  ids: ObjectId[];
  sizes(): Promise<number[]>;
  /** Blobs that this run masks or denies. */
  forbidden: ObjectId[];
}

export interface ChosenBase {
  base: OfferedBase;
  holds(id: ObjectId): boolean;
}

function memberOf(sortedIds: Buffer): (id: ObjectId) => boolean {
  const wanted = Buffer.alloc(ID_BYTES);
  return (id) => {
    wanted.write(id, 'hex');
    for (let low = 0, high = Math.floor(sortedIds.length / ID_BYTES); low < high; ) {
      const middle = (low + high) >>> 1;
      const order = wanted.compare(sortedIds, middle * ID_BYTES, (middle + 1) * ID_BYTES);
      if (order === 0) return true;
      if (order < 0) high = middle;
      else low = middle + 1;
    }
    return false;
  };
}

/** The offered base to lean on, or null where a new one is better. */
export async function chooseBase(catalog: BaseCatalog, wanted: WantedBase): Promise<ChosenBase | null> {
  const offered = (await catalog.offered(wanted.remote, wanted.tree)).filter(({ id }) => !catalog.closed.has(id));
  const same = offered.find(({ tree }) => tree === wanted.tree);
  if (same) {
    const ids = new Set(wanted.ids);
    return { base: same, holds: (id) => ids.has(id) };
  }
  if (offered.length === 0) return null;

  const [sizes, ...lists] = await Promise.all([
    wanted.sizes(),
    ...offered.slice(0, MAX_CANDIDATES).map(async (base) => ({ base, holds: memberOf(await catalog.objectIds(base)) })),
  ]);
  const bytesOutside = (holds: ChosenBase['holds']): number =>
    wanted.ids.reduce((sum, id, at) => (holds(id) ? sum : sum + (sizes[at] as number)), 0);
  const [best] = lists
    .filter(({ holds }) => !wanted.forbidden.some(holds))
    .map((candidate) => ({ ...candidate, lacking: bytesOutside(candidate.holds) }))
    .sort((a, b) => a.lacking - b.lacking);
  const tolerated = Math.max(SMALL_FILL_BYTES, LARGE_FILL_SHARE * bytesOutside(() => false));
  return best && best.lacking <= tolerated ? best : null;
}
