import { devNull } from 'node:os';
import { fileURLToPath } from 'node:url';
import { startFunction } from './function.ts';

/** Git lengthens a short id in a large repository, and rundiff never does. */
export const withShortIds = (patch: string) => patch.replace(/^(index \w{7})\w{33}(\.\.\w{7})\w{33}/gm, '$1$2');

export function checkSame(what: string, patch: string, gitsPatch: string) {
  if (patch === '' || patch !== withShortIds(gitsPatch)) throw new Error(`The diff of ${what} is not git's.`);
}

export function startGitFunction() {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: devNull };
  return startFunction(fileURLToPath(new URL('.', import.meta.url)), 'git-diff', env);
}
