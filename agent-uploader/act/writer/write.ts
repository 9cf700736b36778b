import fs from 'node:fs';
import { hasCode } from '../../../shared/errors.ts';
import type { GitPath } from '../../../shared/git/path.ts';
import { parentPath } from '../../capture/disk.ts';
import { isWithin } from '../../settings/places.ts';
import { syncPath } from '../../state/durable.ts';
import { CLOCK_SLACK_MS, type DiskView, fileStamp, foldersAbove } from './disk-view.ts';
import type { Permissions } from './permissions.ts';
import type { Plan, Step } from './plan.ts';
import { adopt, removeStages, stageFiles, treeChanged } from './stage.ts';

/**
 * Makes a plan's steps. Every new file is whole and synced before the first path changes, and each path changes by one
 * rename or unlink, so a kill leaves it as it was or as it should be. `cwd` is never removed as an emptied folder.
 * `onMade` hears of each step once it is made.
 */
export async function writePlan(
  plan: Plan,
  stages: Map<Step, GitPath>,
  permissions: Permissions,
  cwd: string,
  onMade: (step: Step) => void = () => {},
): Promise<void> {
  const { disk, steps } = plan;
  const removals = steps.filter((step) => !step.new);
  const newFolders: GitPath[] = [];
  try {
    const staged = await stageFiles(plan, stages, permissions);
    for (const step of removals) {
      requireUnchanged(disk, step);
      fs.unlinkSync(disk.at(step.path));
      onMade(step);
    }
    for (const [step, temporary] of staged) {
      makeWay(disk, step.path, permissions, newFolders);
      requireUnchanged(disk, step);
      fs.renameSync(disk.at(temporary), disk.at(step.path));
      onMade(step);
    }
  } catch (error) {
    for (const folder of newFolders.reverse()) removeIfEmpty(disk, folder);
    throw error;
  } finally {
    removeStages(disk, stages.values());
  }
  removeEmptied(plan, cwd);
  const touched = new Set(steps.flatMap(({ path }) => [parentPath(path), ...foldersAbove(path).map(parentPath)]));
  for (const folder of touched) {
    if (folder === '' || disk.look(folder).kind === 'folder') await syncPath(disk.at(folder));
  }
}

function requireUnchanged(disk: DiskView, { path, stats }: Step): void {
  const sight = disk.look(path);
  const isSame = stats ? sight.kind === 'file' && fileStamp(sight.stats) === fileStamp(stats) : sight.kind === 'absent';
  if (!isSame) throw treeChanged(path);
}

/** Makes the folders above `path`, and removes an emptied folder that is at it. */
function makeWay(disk: DiskView, path: GitPath, permissions: Permissions, newFolders: GitPath[]): void {
  const sight = disk.look(path);
  if (sight.kind === 'folder') {
    for (const folder of disk.foldersIfOnly(path, () => false) ?? []) fs.rmdirSync(disk.at(folder));
  }
  if (sight.kind !== 'absent') return;
  for (const folder of foldersAbove(path).reverse()) {
    if (disk.look(folder).kind !== 'absent') continue;
    const bits = permissions.ofFolder(folder);
    fs.mkdirSync(disk.at(folder), { mode: bits === undefined ? 0o777 : 0o700 });
    newFolders.push(folder);
    adopt(disk, folder, null);
    if (bits !== undefined) fs.chmodSync(disk.at(folder), bits | 0o700);
  }
}

function removeEmptied({ disk, job, folders }: Plan, cwd: string): void {
  const wasThere = ({ birthtimeMs, ctimeMs }: fs.BigIntStats): boolean =>
    // Where a disk keeps no birth times, Node gives the change time or zero instead.
    birthtimeMs > 0 && birthtimeMs !== ctimeMs && birthtimeMs < Date.parse(job.asOf ?? '') - CLOCK_SLACK_MS;
  for (const folder of [...folders.keys()].sort((a, b) => b.length - a.length)) {
    const sight = disk.look(folder);
    if (sight.kind !== 'folder' || wasThere(sight.stats) || isWithin(cwd, `${disk.place.root}/${folder}`)) continue;
    removeIfEmpty(disk, folder);
  }
}

function removeIfEmpty(disk: DiskView, folder: GitPath): void {
  try {
    if (disk.look(folder).kind === 'folder') fs.rmdirSync(disk.at(folder));
  } catch (error) {
    if (!hasCode(error, 'ENOTEMPTY', 'EEXIST', 'EBUSY', 'EACCES', 'EPERM')) throw error;
  }
}
