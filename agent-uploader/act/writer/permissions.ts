import type { GitPath } from '../../../shared/git/path.ts';
import { type Entry, isRegularFile, MODE } from '../../../shared/git/tree.ts';
import { bitsOf } from './disk-view.ts';
import type { Step } from './plan.ts';

const EXECUTE = 0o111;

/** The bits that earlier commands found on what they replaced or removed. */
export interface Remembered {
  files: Map<string, number>;
  folders: Map<GitPath, number>;
}

export const fileKey = (path: GitPath, { mode }: Entry): string => `${mode} ${path}`;

/** Whoever may read a file may run it, or nobody may. */
function withExecute(bits: number, { mode }: Entry): number {
  if (Boolean(bits & 0o100) === (mode === MODE.executable)) return bits;
  return mode === MODE.executable ? bits | 0o100 | ((bits & 0o444) >> 2) : bits & ~EXECUTE;
}

/** A checkpoint holds only whether a file can be run. This finds the rest of its permission bits. */
export class Permissions {
  /** Of the files that the steps remove, by content: a file that is moved keeps its bits. */
  private readonly moved = new Map<string, number>();

  constructor(
    steps: readonly Step[],
    private readonly remembered: Remembered,
    private readonly isDenied: (path: GitPath) => boolean,
    /** What the run's checkpoints last saw of private files and folders. */
    private readonly captured: ReadonlyMap<string, number> = new Map(),
  ) {
    for (const { old, new: now, stats } of steps) {
      if (old && !now && stats?.isFile() && stats.size > 0) this.moved.set(old.id, bitsOf(stats) & 0o777);
    }
  }

  /** Undefined leaves it to the umask. */
  ofFile({ path, old, stats, bits }: Step, entry: Entry): number | undefined {
    const earlier = bits ?? this.remembered.files.get(fileKey(path, entry));
    if (stats && old && isRegularFile(old.mode)) {
      const present = bitsOf(stats);
      const onlyRunningDiffers = earlier !== undefined && (earlier & ~EXECUTE) === (present & ~EXECUTE);
      return onlyRunningDiffers && old.mode !== entry.mode ? earlier : withExecute(present, entry);
    }
    const lastSeen = bits ?? this.captured.get(path) ?? earlier ?? this.moved.get(entry.id);
    const known = lastSeen ?? (this.isDenied(path) ? 0o600 : undefined);
    return known === undefined ? undefined : withExecute(known, entry);
  }

  ofFolder(path: GitPath): number | undefined {
    return this.captured.get(`${path}/`) ?? this.remembered.folders.get(path);
  }
}
