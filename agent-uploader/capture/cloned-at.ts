import { isObjectId, type ObjectId } from '../../shared/ids.ts';
import { cloneGit } from '../git/runner.ts';
import type { WorkTree } from './types.ts';

/** The commit that a working tree was first given from elsewhere. Null if its first commit was made in it. */
export async function clonedAt(workTree: WorkTree): Promise<ObjectId | null> {
  const git = cloneGit(workTree);
  const answer = async (args: string[]): Promise<string> => (await git.attempt(args)).stdout.toString().trim();
  const moves = (await answer(['log', '--walk-reflogs', '--format=%H %gs', 'HEAD', '--'])).split('\n').reverse();
  const [first = '', second = ''] = moves;
  if (/^\w+ commit \(initial\)/.test(first)) return null;
  // A submodule is cloned without files, and then checked out at the commit that its parent records.
  const isSubmodule = workTree.gitDir.includes('/modules/') && /^\w+ checkout: .* to [0-9a-f]{40}$/.test(second);
  const logged = (isSubmodule ? second : first).slice(0, 40);
  if (isObjectId(logged)) return logged;

  // With no reflog: the newest commit of HEAD's that a remote has too.
  const head = await answer(['rev-parse', '--quiet', '--verify', 'HEAD']);
  if (!isObjectId(head)) return null;
  const local = await answer(['rev-list', '--boundary', '--first-parent', head, '--not', '--remotes', '--']);
  return local === '' ? head : ((/^-(\w{40})$/m.exec(local)?.[1] as ObjectId | undefined) ?? null);
}
