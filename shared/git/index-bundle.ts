import { createHash } from 'node:crypto';
import type { ObjectId } from '../ids.ts';
import { checkLimit, LIMITS } from '../limits.ts';
import { type BundleHeader, MAX_BUNDLE_HEADER_BYTES, parseBundleHeader } from './bundle.ts';
import { BlockReader, type ByteSource } from './byte-source.ts';
import { damaged } from './damage.ts';
import type { GitObject, ObjectType } from './object.ts';
import { PackBudget } from './pack-budget.ts';
import { resolveDeltas } from './resolve-deltas.ts';
import { type PackContext, type PackEntry, scanPack } from './scan-pack.ts';
import { checkTree } from './tree.ts';

export interface IndexOptions {
  /** A budget below the limit `inflated_bundle_bytes`, for a caller with little time. */
  maxInflatedBytes?: number;
  /** Sees each object as it is found, except for large blobs. They are sound only once `indexBundle` has returned. */
  onObject?(id: ObjectId, object: GitObject): void;
  /** For bytes whose trees were checked before. The caller compares the SHA-256. */
  treesAreChecked?: boolean;
}

export interface IndexedBundle {
  header: BundleHeader;
  /** Of the whole bundle, in hex. */
  sha256: string;
  /** In the order stored. */
  entries: PackEntry[];
  /** What counted against the budget: every object's size, and the size of every delta's instructions. */
  inflatedBytes: number;
}

const TRAILER_BYTES = 20;

/** Checks every byte of a self-contained bundle and says where each object is, holding little of it at a time. */
export async function indexBundle(source: ByteSource, options: IndexOptions = {}): Promise<IndexedBundle> {
  checkLimit('bundle_bytes', source.size);
  const budget = new PackBudget(options.maxInflatedBytes ?? LIMITS.inflated_bundle_bytes);
  const packEnd = source.size - TRAILER_BYTES;
  const bundleHash = createHash('sha256');
  const packHash = createHash('sha1');
  let packStart = 0;

  const blocks = new BlockReader(
    source,
    (block, offset) => {
      // The first block holds the whole header, or the bundle is refused.
      if (offset === 0) packStart = parseBundleHeader(block).length;
      bundleHash.update(block);
      packHash.update(block.subarray(Math.max(packStart - offset, 0), Math.max(packEnd - offset, 0)));
    },
    (length) => budget.spendOnRework(length),
  );
  const context: PackContext = {
    blocks,
    budget,
    inspect(id: ObjectId, type: ObjectType, data: Buffer): void {
      if (type === 'tree' && !options.treesAreChecked) checkTree(data);
      options.onObject?.(id, { type, data });
    },
  };

  const { header } = parseBundleHeader(await blocks.read(0, MAX_BUNDLE_HEADER_BYTES));
  const pack = await scanPack(context, packStart, packEnd);
  const trailer = await blocks.read(packEnd, TRAILER_BYTES);
  if (!trailer.equals(packHash.digest())) throw damaged("the pack's checksum is wrong");

  const entries = pack.whole.concat(await resolveDeltas(context, pack)).sort((a, b) => a.offset - b.offset);
  if (new Set(entries.map(({ id }) => id)).size !== entries.length) throw damaged('the pack holds one object twice');
  return { header, sha256: bundleHash.digest('hex'), entries, inflatedBytes: budget.inflatedBytes };
}
