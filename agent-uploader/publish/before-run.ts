import type { ObjectId, RunId } from '../../shared/ids.ts';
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
  for (let id = head, count = 0; id && count < MAX_COMMITS; count++) {
    const commit = (await objects.contentIfPresent(id))?.toString('latin1');
    // Not `parseCommit`: real histories have malformed authors, and they do not matter here.
    const [, own, parent] = /^tree (\w{40})\n(?:parent (\w{40})\n)?/.exec(commit ?? '') ?? [];
    if (!commit || !own) return tree;
    if (isAfter) tree = own as ObjectId;
    isAfter = commit.includes(`\nGuild-Run: ${run}\n`);
    if (isAfter && !parent) return null;
    id = (parent as ObjectId | undefined) ?? null;
  }
  return tree;
}
