import fs from 'node:fs';
import { promisify } from 'node:util';
import { hasCode, RundiffError } from '../../../shared/errors.ts';
import { objectId } from '../../../shared/git/object.ts';
import type { GitPath } from '../../../shared/git/path.ts';
import { readInBatches } from '../../../shared/git/readers.ts';
import { type Entry, MODE } from '../../../shared/git/tree.ts';
import { mapInWaves } from '../../../shared/in-waves.ts';
import { childPath, ROOT } from '../../capture/disk.ts';
import type { DiskView } from './disk-view.ts';
import type { Permissions } from './permissions.ts';
import type { Plan, Step } from './plan.ts';

const fsync = promisify(fs.fsync);
const SYNCS_AT_ONCE = 32;

/**
 * The folder in which each new file waits. It is beside the file's place, so that one rename puts the file there and it
 * inherits the right group and ACL.
 */
export function stagesFor({ disk, steps }: Plan, name: string): Map<Step, GitPath> {
  const written = steps.filter((step) => step.new);
  return new Map(written.map((step) => [step, childPath(disk.nearestFolder(step.path), `.${name}.tmp`)]));
}

export function removeStages(disk: DiskView, stages: Iterable<GitPath>): void {
  for (const stage of new Set(stages)) {
    if (disk.look(stage).kind !== 'folder') continue;
    // The ignore rule goes last, so that a kill here uncovers nothing.
    const names = fs.readdirSync(disk.at(stage)).sort().reverse();
    for (const name of names) fs.unlinkSync(disk.at(childPath(stage, name)));
    fs.rmdirSync(disk.at(stage));
  }
}

/** A replaced file keeps its owner where that is allowed. What root makes in another user's folder is that user's. */
export function adopt(disk: DiskView, path: GitPath, replaced: fs.BigIntStats | null): void {
  const owner = replaced ?? (process.geteuid?.() === 0 ? fs.lstatSync(disk.at(ROOT)) : null);
  if (!owner || (!replaced && owner.uid === 0)) return;
  try {
    fs.lchownSync(disk.at(path), Number(owner.uid), Number(owner.gid));
  } catch (error) {
    if (!hasCode(error, 'EPERM', 'EINVAL', 'ENOTSUP')) throw error;
  }
}

/** Writes and syncs every new file in its stage, and gives where each is. No path of the user's changes. */
export async function stageFiles(
  { disk, job }: Plan,
  stages: Map<Step, GitPath>,
  permissions: Permissions,
): Promise<Map<Step, GitPath>> {
  for (const stage of new Set(stages.values())) {
    if (disk.look(stage).kind !== 'absent') throw treeChanged(stage);
    fs.mkdirSync(disk.at(stage), { mode: 0o700 });
    // Should a kill leave the stage behind, neither git nor a checkpoint takes in what it holds.
    fs.writeFileSync(disk.at(childPath(stage, '.gitignore')), '*\n', { flag: 'wx' });
  }
  const staged = new Map<Step, GitPath>();
  const entryOf = (step: Step): Entry => step.new as Entry;
  const batches = readInBatches(job.reader, 'blob', [...stages.keys()], (step) => [entryOf(step).id]);
  for await (const { items, content } of batches) {
    const write = (step: Step): Promise<void> => {
      const temporary = childPath(stages.get(step) as GitPath, String(staged.size));
      staged.set(step, temporary);
      return writeOne(disk, temporary, step, content(entryOf(step).id), permissions.ofFile(step, entryOf(step)));
    };
    await mapInWaves(items, write, SYNCS_AT_ONCE);
  }
  return staged;
}

async function writeOne(disk: DiskView, at: GitPath, step: Step, data: Buffer, bits?: number): Promise<void> {
  const { mode, id } = step.new as Entry;
  if (objectId('blob', data) !== id) {
    throw new RundiffError('corrupt', 'damaged_object', `Object ${id} is damaged. Check the clone with "git fsck".`);
  }
  if (mode === MODE.link) {
    fs.symlinkSync(data, disk.at(at));
    return adopt(disk, at, step.stats);
  }
  const file = fs.openSync(disk.at(at), 'wx', mode === MODE.executable ? 0o777 : 0o666);
  try {
    fs.writeFileSync(file, data);
    adopt(disk, at, step.stats);
    if (bits !== undefined) fs.fchmodSync(file, bits);
    await fsync(file);
  } finally {
    fs.closeSync(file);
  }
}

export function treeChanged(path: GitPath): RundiffError {
  const message = `${JSON.stringify(path)} changed after the preview. Run the command again.`;
  return new RundiffError('conflict', 'tree_changed', message);
}
