import { objectId } from '../../shared/git/object.ts';
import type { GitPath } from '../../shared/git/path.ts';
import { type Entry, MODE } from '../../shared/git/tree.ts';
import { throwMissing } from '../git/reader.ts';
import type { FolderRecord } from './cache.ts';
import { baseName, NO_STAMP, parentPath, ROOT } from './disk.ts';
import { type Trees, withEntries } from './trees.ts';

/** New entries for folders whose names are as they were. Such a folder's tree is edited, and it is not listed. */
export class Patches {
  private readonly byFolder = new Map<GitPath, Map<GitPath, Entry | null>>();

  constructor(private readonly trees: Trees) {}

  get folders(): Iterable<GitPath> {
    return this.byFolder.keys();
  }

  set(path: GitPath, entry: Entry | null): void {
    const changes = this.byFolder.get(parentPath(path)) ?? new Map();
    this.byFolder.set(parentPath(path), changes.set(baseName(path), entry));
  }

  /** Call it once all that is under `folder` has been set. */
  async applyTo(folder: GitPath, record: FolderRecord): Promise<void> {
    const changes = this.byFolder.get(folder);
    if (!changes) return;
    const old = record.entry?.id;
    const tree = old ? ((await this.trees.oneIfPresent(old)) ?? throwMissing(old)) : Buffer.alloc(0);
    const data = withEntries(tree, changes);
    const id = objectId('tree', data);
    record.entry = data.length === 0 && folder !== ROOT ? null : { mode: MODE.tree, id };
    if (record.entry && id !== old) this.trees.add(data, id);
    for (const name of record.folders ?? []) {
      // The stand-in for an unreadable folder must not be taken for a file's entry, should one appear.
      const entry = changes.get(name);
      if (entry?.mode === MODE.file)
        record.watched = [...(record.watched ?? []), { name, stamp: NO_STAMP, id: entry.id }];
    }
  }
}
