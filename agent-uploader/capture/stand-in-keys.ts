import { randomBytes } from 'node:crypto';
import type { GitPath } from '../../shared/git/path.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { sha256Of } from '../../shared/sha256.ts';
import { treeOfCommit } from '../git/head.ts';
import type { CloneReader } from '../git/reader.ts';
import type { Attributes } from './attributes.ts';
import type { Past } from './past.ts';

/** Every clone of the run's first commit can work these out. A reader cannot: the commit is not uploaded, only its id. */
export interface StandInKeys {
  general: string;
  committedTree: ObjectId;
}

export async function standInKeysFor(reader: CloneReader, commit: ObjectId | null): Promise<StandInKeys> {
  const [object] = commit ? await reader.read([commit]) : [];
  const general = sha256Of(object?.data ?? randomBytes(32));
  return { general, committedTree: treeOfCommit(object) };
}

/**
 * Those of `paths` that are under a filter, with their keys. A committed file's is the id of what the filter made of
 * it, so that it does not read as changed when the run goes on in a clone of a later commit.
 */
export async function keysOfFiltered(
  past: Past,
  { general, committedTree }: StandInKeys,
  attributes: Attributes,
  paths: readonly GitPath[],
): Promise<Map<GitPath, string>> {
  const filtered = [...(await attributes.pathsWith(['filter'], paths))];
  const committed = await Promise.all(filtered.map((path) => past.entryAt(committedTree, path)));
  return new Map(filtered.map((path, at) => [path, committed[at]?.id ?? general]));
}
