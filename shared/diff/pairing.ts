import type { Entry } from '../git/tree.ts';
import type { TreeChange } from './change.ts';

/** A deleted or added file that may be half of a rename. */
export interface Unpaired {
  change: TreeChange;
  entry: Entry;
  /** The last part of its path. */
  name: string;
}

export interface Rename {
  source: TreeChange;
  score: number;
}

/** The renames found so far, and the deleted files (sources) and added files (targets) that are left. */
export class Pairing {
  private readonly deleted: Unpaired[] = [];
  private readonly added: Unpaired[] = [];
  private readonly renamedAway = new Set<TreeChange>();
  private readonly renames = new Map<TreeChange, Rename>();

  constructor(changes: readonly TreeChange[]) {
    for (const change of changes) {
      const entry = change.old ?? change.new;
      if (!entry || (change.old && change.new)) continue;
      const name = change.path.slice(change.path.lastIndexOf('/') + 1);
      (change.old ? this.deleted : this.added).push({ change, entry, name });
    }
  }

  sources(): Unpaired[] {
    return this.deleted.filter(({ change }) => !this.renamedAway.has(change));
  }

  targets(): Unpaired[] {
    return this.added.filter(({ change }) => !this.renames.has(change));
  }

  /** Does nothing if either file is taken. */
  pair(source: Unpaired, target: Unpaired, score: number): void {
    if (this.renamedAway.has(source.change) || this.renames.has(target.change)) return;
    this.renamedAway.add(source.change);
    this.renames.set(target.change, { source: source.change, score });
  }

  isRenamedAway(change: TreeChange): boolean {
    return this.renamedAway.has(change);
  }

  renameTo(change: TreeChange): Rename | undefined {
    return this.renames.get(change);
  }
}
