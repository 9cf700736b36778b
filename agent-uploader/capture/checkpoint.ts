import { randomBytes } from 'node:crypto';
import { serializeCommit } from '../../shared/git/commit.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { objectDirOf } from '../git/private.ts';
import { ObjectWriter } from '../git/writer.ts';
import { setRefs } from './refs.ts';
import { explainWriteFailure } from './session.ts';
import type { WorkTree } from './types.ts';

export interface CheckpointCommit {
  tree: ObjectId;
  parent: ObjectId | null;
  subject: string;
  /** Full names, under `refs/guild/`. */
  refs: readonly string[];
}

export const IDENTITY = { name: 'guilds checkpoint', email: 'checkpoint@guilds.invalid', zone: '+0000' };

/** Commits a captured tree and points `refs` at the commit. All is safe on disk when it returns. */
export async function commitCheckpoint(workTree: WorkTree, checkpoint: CheckpointCommit): Promise<ObjectId> {
  const { tree, parent, subject, refs } = checkpoint;
  const author = { ...IDENTITY, time: Date.now() / 1000 };
  // The commit's id is uploaded and its tree is not masked: without this line the id could confirm a guess at a secret.
  const message = `${subject}\n\n${randomBytes(16).toString('hex')}\n`;
  const commit = serializeCommit({ tree, parents: parent ? [parent] : [], author, committer: author, message });
  try {
    const writer = new ObjectWriter(objectDirOf(workTree));
    const id = await writer.write('commit', commit);
    await writer.flush();
    await setRefs(workTree, refs, id);
    return id;
  } catch (error) {
    throw explainWriteFailure(workTree, error);
  }
}
