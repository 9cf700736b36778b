import { existsSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { firstLine } from './head.ts';
import type { Clone } from './runner.ts';

/** The clone whose `.git` is directly in `root`, if that is a git directory or a file that points at one. */
export function cloneAt(root: string): Clone | null {
  const dotGit = join(root, '.git');
  if (!existsSync(dotGit)) return null;
  const target = statSync(dotGit).isFile() ? /^gitdir: (.+)$/.exec(firstLine(dotGit))?.[1] : dotGit;
  if (!target || !existsSync(resolve(root, target, 'HEAD'))) return null;
  const gitDir = realpathSync(resolve(root, target));
  const commonDir = resolve(gitDir, firstLine(join(gitDir, 'commondir')));
  return existsSync(join(commonDir, 'objects')) ? { root, gitDir, commonDir } : null;
}
