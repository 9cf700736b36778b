import { RundiffError } from '../errors.ts';
import type { ObjectId } from '../ids.ts';
import { checkLimit } from '../limits.ts';
import { EMPTY_TREE, type GitObject, type ObjectReader, objectId } from './object.ts';
import type { GitPath } from './path.ts';
import { readAs } from './readers.ts';
import { type Entry, isValidName, MODE, parseTree, serializeTree, type TreeEntry } from './tree.ts';

export interface TreeEdit {
  path: GitPath;
  /** Null removes what is there, a whole folder too. */
  entry: Entry | null;
}

export interface CreatedTree extends GitObject {
  id: ObjectId;
}

export interface EditedTree {
  id: ObjectId;
  /** The trees that were written, children first. */
  created: CreatedTree[];
}

/** A folder on the way to an edit. */
class Folder {
  readonly edits = new Map<GitPath, Entry | null>();
  readonly folders = new Map<GitPath, Folder>();
  entries = new Map<GitPath, TreeEntry>();
  original: ObjectId = EMPTY_TREE;
}

/**
 * Applies `edits` to the tree `root`, reading only the trees on the way, one wave for each depth. Folders are made as
 * needed and dropped when emptied. An edit of a path comes before the edits under it, whatever their order, so a file
 * can become a folder and the reverse; of two edits of one path the later wins.
 */
export async function editTree(reader: ObjectReader, root: ObjectId, edits: Iterable<TreeEdit>): Promise<EditedTree> {
  const top = plan(edits);
  top.original = root;
  for (let level = [top]; level.length > 0; level = level.flatMap((folder) => [...folder.folders.values()])) {
    const ids = level.map(({ original }) => original).filter((id) => id !== EMPTY_TREE);
    const trees = await readAs(reader, 'tree', ids);
    for (const folder of level) load(folder, trees.get(folder.original));
  }
  const created = new Map<ObjectId, CreatedTree>();
  return { id: write(top, created), created: [...created.values()] };
}

function plan(edits: Iterable<TreeEdit>): Folder {
  const top = new Folder();
  for (const { path, entry } of edits) {
    const names = path.split('/') as GitPath[];
    checkLimit('tree_depth', names.length - 1);
    if (entry && !names.every(isValidName)) {
      throw new RundiffError('invalid', 'bad_path', `Git cannot hold the path ${JSON.stringify(path)}. Rename it.`);
    }
    const last = names.pop() as GitPath;
    let folder = top;
    for (const name of names) {
      const child = folder.folders.get(name) ?? new Folder();
      folder.folders.set(name, child);
      folder = child;
    }
    folder.edits.set(last, entry);
  }
  return top;
}

function load(folder: Folder, data: Buffer | undefined): void {
  if (data) folder.entries = new Map(parseTree(data).map((entry) => [entry.name, entry]));
  for (const [name, entry] of folder.edits) {
    if (entry) folder.entries.set(name, { name, mode: entry.mode, id: entry.id });
    else folder.entries.delete(name);
  }
  for (const [name, child] of folder.folders) {
    const entry = folder.entries.get(name);
    if (entry?.mode === MODE.tree) child.original = entry.id;
  }
}

function write(folder: Folder, created: Map<ObjectId, CreatedTree>): ObjectId {
  for (const [name, child] of folder.folders) {
    const id = write(child, created);
    if (id !== EMPTY_TREE) folder.entries.set(name, { name, mode: MODE.tree, id });
    else if (folder.entries.get(name)?.mode === MODE.tree) folder.entries.delete(name);
  }
  const data = serializeTree([...folder.entries.values()]);
  const id = objectId('tree', data);
  if (id !== folder.original && id !== EMPTY_TREE) created.set(id, { id, type: 'tree', data });
  return id;
}
