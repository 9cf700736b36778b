import type { ObjectId } from '../ids.ts';
import { MiB } from '../limits.ts';
import { damaged } from './damage.ts';

export interface BundleRef {
  name: string;
  id: ObjectId;
}

/** The text before the pack in a version 2 git bundle. */
export interface BundleHeader {
  /** Commits that a repository must have before it can fetch this bundle. */
  prerequisites: ObjectId[];
  refs: BundleRef[];
}

const SIGNATURE = '# v2 git bundle\n';
/** Room for a ref to every checkpoint of the longest run. */
export const MAX_BUNDLE_HEADER_BYTES = 8 * MiB;

export function serializeBundleHeader({ prerequisites, refs }: BundleHeader): Buffer {
  const lines = [...prerequisites.map((id) => `-${id}\n`), ...refs.map(({ id, name }) => `${id} ${name}\n`)];
  return Buffer.from(`${SIGNATURE}${lines.join('')}\n`);
}

/** Reads the header from a bundle's first bytes. The pack starts at `length`. */
export function parseBundleHeader(start: Buffer): { header: BundleHeader; length: number } {
  if (start.toString('latin1', 0, SIGNATURE.length) !== SIGNATURE) throw damaged('it is not a version 2 git bundle');
  const end = start.subarray(0, MAX_BUNDLE_HEADER_BYTES).indexOf('\n\n');
  if (end < 0) throw damaged("the bundle's header does not end");
  const header: BundleHeader = { prerequisites: [], refs: [] };
  for (const line of start.toString('utf8', 0, end).split('\n').slice(1)) {
    const [, prerequisite] = /^-([0-9a-f]{40})(?: |$)/.exec(line) ?? [];
    const [, id, name] = /^([0-9a-f]{40}) ([!-~\u0080-\uffff]+)$/.exec(line) ?? [];
    if (prerequisite) header.prerequisites.push(prerequisite as ObjectId);
    else if (name) header.refs.push({ id: id as ObjectId, name });
    else throw damaged("the bundle's header has a malformed line");
  }
  return { header, length: end + 2 };
}
