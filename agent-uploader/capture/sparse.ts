import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type GitPath, pathFromBytes } from '../../shared/git/path.ts';
import type { GitConfig } from '../git/config.ts';
import type { Clone } from '../git/runner.ts';
import { parentPath, ROOT } from './disk.ts';
import { readRules } from './rules.ts';
import type { TrackedEntry } from './tracked.ts';

/** Tells a file that a sparse checkout leaves off the disk from one that was deleted. */
export interface Sparse {
  /** Differs whenever the answers may. */
  key: string;
  /** Set where the patterns are no cone, and only the index's flags say what they leave out. */
  needsFlags: boolean;
  leavesOut(folder: GitPath, entry: TrackedEntry): boolean;
}

const WHOLE_FOLDER = /^\/((?:\\.|[^\\*?[])+)\/$/s;
const NO_SUBFOLDERS = /^!\/((?:\\.|[^\\*?[])+)\/\*\/$/s;

const BY_FLAGS: Sparse = { key: 'flags', needsFlags: true, leavesOut: (_, { skipWorktree }) => skipWorktree };

/** Null unless the working tree is sparse. */
export function readSparse({ gitDir }: Clone, config: GitConfig): Sparse | null {
  const file = join(gitDir, 'info/sparse-checkout');
  if (!config.flag('core.sparsecheckout', false) || !existsSync(file)) return null;
  if (!config.flag('core.sparsecheckoutcone', false)) return BY_FLAGS;
  return parseCone(pathFromBytes(readRules(file)), config.flag('core.ignorecase', false)) ?? BY_FLAGS;
}

/** A cone has the files of the root and of each folder that it names, and all below those that it names whole. */
function parseCone(text: string, ignoreCase: boolean): Sparse | null {
  const fold = (path: string): string => (ignoreCase ? path.toLowerCase() : path);
  const folderIn = (line: string, form: RegExp): string | undefined => form.exec(line)?.[1]?.replace(/\\(.)/gs, '$1');
  const [all, noFolders, ...lines] = fold(text)
    .split(/\r?\n/)
    .filter((line) => line && !line.startsWith('#'));
  if (all !== '/*' || noFolders !== '!/*/') return null;
  const isWhole = new Map<string, boolean>([[ROOT, false]]);
  for (const line of lines) {
    const whole = folderIn(line, WHOLE_FOLDER);
    const folder = whole ?? folderIn(line, NO_SUBFOLDERS);
    if (folder === undefined) return null;
    isWhole.set(folder, whole !== undefined);
  }
  return {
    key: `${ignoreCase}${text}`,
    needsFlags: false,
    leavesOut(folder) {
      for (let at = folder; at !== ROOT; at = parentPath(at)) if (isWhole.get(fold(at))) return false;
      return !isWhole.has(fold(folder));
    },
  };
}
