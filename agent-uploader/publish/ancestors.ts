import { diffTrees } from '../../shared/diff/diff-trees.ts';
import { hasCode } from '../../shared/errors.ts';
import type { GitPath } from '../../shared/git/path.ts';
import type { ObjectId } from '../../shared/ids.ts';
import type { PublishedObjects } from './objects.ts';

const MAX_ANCESTORS = 50;

export interface Ancestor {
  id: ObjectId;
  tree: ObjectId;
  parent: ObjectId | null;
  text: string;
}

/** `head` and its first parents, as far as the clone has them. */
export async function* firstParents(
  objects: PublishedObjects,
  head: ObjectId | null,
  most: number,
): AsyncGenerator<Ancestor> {
  for (let id = head, count = 0; id && count < most; count++) {
    const text = (await objects.contentIfPresent(id))?.toString('latin1');
    // Not `parseCommit`: real histories have malformed authors, and they do not matter here.
    const [, tree, parent = null] = (/^tree (\w{40})\n(?:parent (\w{40})\n)?/.exec(text ?? '') ?? []) as ObjectId[];
    if (!text || !tree) return;
    yield { id, tree, parent, text };
    id = parent;
  }
}

/**
 * The recent ancestors of `head` that hold these files as it does. An earlier machine of the run may have stood at one
 * of them, and the service can then tell that a file which only this machine masks is untouched.
 */
export async function ancestorsWithSame(
  objects: PublishedObjects,
  head: ObjectId | null,
  paths: readonly GitPath[],
): Promise<ObjectId[]> {
  const same: ObjectId[] = [];
  if (paths.length === 0) return same;
  let later: ObjectId | undefined;
  try {
    for await (const { id, tree } of firstParents(objects, head, MAX_ANCESTORS + 1)) {
      if (later && (await diffTrees(objects.reader, tree, later, paths)).length > 0) break;
      if (later) same.push(id);
      later = tree;
    }
  } catch (error) {
    // A partial clone may lack the trees of its history.
    if (!hasCode(error, 'missing_object')) throw error;
  }
  return same;
}
