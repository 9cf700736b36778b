import { isSameEntry } from '../../shared/diff/change.ts';
import { editTree } from '../../shared/git/edit-tree.ts';
import { EMPTY_TREE } from '../../shared/git/object.ts';
import type { GitPath } from '../../shared/git/path.ts';
import { commitCheckpoint } from '../capture/checkpoint.ts';
import type { WorkTree } from '../capture/types.ts';
import { type Act, type ActedTree, Ledger, safetyRef } from './ledger.ts';
import type { Workspace } from './workspace.ts';
import { readFile } from './writer/content.ts';
import { bitsOf, DiskView, isSafePath } from './writer/disk-view.ts';
import type { Edit } from './writer/plan.ts';
import { treeChanged } from './writer/stage.ts';

/** Commits the files that an act is about to replace or remove, read again from the disk, under its safety refs. */
export async function takeSafetyCheckpoint(workspace: Workspace, act: Act): Promise<void> {
  for (const [nth, { workTree, steps }] of act.trees.entries()) {
    const { reader, sink } = workspace.objects(workTree);
    const disk = new DiskView(workTree);
    const doomed = steps.filter(({ old }) => old);
    for (const { path, old } of doomed) {
      const found = disk.look(path).kind === 'file' ? await readFile(disk, path, sink, { keep: true }) : null;
      if (!isSameEntry(found?.entry ?? null, old)) throw treeChanged(path);
    }
    const edits = doomed.map(({ path, old }) => ({ path, entry: old }));
    const { id: tree, created } = await editTree(reader, EMPTY_TREE, edits);
    for (const { data } of created) await sink.add('tree', data);
    if (tree === EMPTY_TREE) await sink.add('tree', Buffer.alloc(0));
    await sink.flush();
    // Two worktrees of one clone share their refs.
    const refs = [`${safetyRef(act.id)}/${nth}`];
    await commitCheckpoint(workTree, { tree, parent: null, subject: `guild safety ${act.id}`, refs });
  }
}

/** The edits that bring back what an act replaced. */
export function reversed({ steps }: Pick<ActedTree, 'steps'>): Edit[] {
  return steps.map((step) => ({ path: step.path, old: step.new, new: step.old, bits: step.oldBits ?? undefined }));
}

/**
 * A safety checkpoint of files that something other than the writer is about to change or remove. Gives its id.
 * `home` is the tree, of the same clone, that `restore` brings them into.
 */
export async function keepAsTheyAre(
  workspace: Workspace,
  workTree: WorkTree,
  what: Pick<Act, 'command' | 'summary'>,
  paths: readonly GitPath[],
  home: WorkTree = workTree,
): Promise<string> {
  const disk = new DiskView(workTree);
  const steps: ActedTree['steps'] = [];
  for (const path of paths) {
    const sight = disk.look(path);
    if (sight.kind !== 'file' || sight.stats.size > workspace.settings.maxFileBytes) continue;
    const found = await readFile(disk, path, workspace.objects(workTree).sink, { keep: false });
    if (!found || !isSafePath(path, found.entry)) continue;
    steps.push({ path, old: found.entry, new: null, oldBits: found.stats.isFile() ? bitsOf(found.stats) : null });
  }
  const ledger = new Ledger(workspace.settings);
  const trees = [{ workTree, steps, folders: [], stages: [] }];
  const act = ledger.draft({ ...what, turn: null, forcible: false, trees }, workspace.run);
  await ledger.expire();
  await takeSafetyCheckpoint(workspace, act);
  ledger.save({ ...act, trees: trees.map((tree) => ({ ...tree, workTree: home })) }, 'done');
  return act.id;
}
