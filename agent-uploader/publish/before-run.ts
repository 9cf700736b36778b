import type { ObjectId, RunId } from '../../shared/ids.ts';
import { firstParents } from './ancestors.ts';
import type { PublishedObjects } from './objects.ts';

const MAX_COMMITS = 200;

/**
 * HEAD's tree when the run began, as far as this clone can tell: the one before the run's own commits, which an earlier
 * machine may have made. A shallow clone that ends among them gives its oldest.
 */
export async function treeBeforeRun(
  objects: PublishedObjects,
  head: ObjectId | null,
  run: RunId,
): Promise<ObjectId | null> {
  let tree: ObjectId | null = null;
  let isAfter = true;
  for await (const commit of firstParents(objects, head, MAX_COMMITS)) {
    if (isAfter) tree = commit.tree;
    isAfter = commit.text.includes(`\nGuild-Run: ${run}\n`);
    if (isAfter && !commit.parent) return null;
  }
  return tree;
}
