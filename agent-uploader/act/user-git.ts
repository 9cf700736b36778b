import type { WorkTree } from '../capture/types.ts';
import { Git } from '../git/runner.ts';
import type { Environment } from '../settings/places.ts';

/** These would point git at another repository or index, or change what a path means. */
const REDIRECTING = /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX|\w+_PATHSPECS)$/;

export function userEnvironment(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !REDIRECTING.test(name)));
}

/** Git with the user's own settings and filters, for the commands that act as the user would. It runs no hook. */
export function userGit({ root }: Pick<WorkTree, 'root'>, env: Environment): Git {
  return new Git({ cwd: root, env: { ...userEnvironment(env), LC_ALL: 'C' } });
}
