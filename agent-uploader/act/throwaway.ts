import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { RundiffError } from '../../shared/errors.ts';
import { checkFormat, FORMAT } from '../../shared/format/version.ts';
import { ID_RULE, isValidId, type ObjectId } from '../../shared/ids.ts';
import { sha256Of } from '../../shared/sha256.ts';
import { commitCheckpoint } from '../capture/checkpoint.ts';
import { findWorkTree } from '../capture/discover.ts';
import { deleteRefs } from '../capture/refs.ts';
import type { WorkTree } from '../capture/types.ts';
import { realPath } from '../settings/places.ts';
import { writeAtomically } from '../state/durable.ts';
import { listDir, readJson } from '../state/files.ts';
import { userGit } from './user-git.ts';
import type { Workspace } from './workspace.ts';

/** One throwaway worktree. Its folder holds the working tree, capture's state and the record of its start. */
export class Throwaway {
  readonly dir: string;
  readonly root: string;
  readonly stateDir: string;
  readonly ref: string;
  private readonly recordFile: string;

  constructor(
    readonly workspace: Workspace,
    readonly main: WorkTree,
    readonly name: string,
  ) {
    if (!isValidId(name)) throw new RundiffError('invalid', 'bad_id', `A worktree's name is ${ID_RULE}.`);
    const clone = sha256Of(main.commonDir).slice(0, 12);
    this.dir = join(realPath(workspace.settings.home), 'worktrees', clone, name);
    this.root = join(this.dir, 'tree', name);
    this.stateDir = join(this.dir, 'state');
    this.recordFile = join(this.dir, 'start.json');
    this.ref = `refs/guild/worktrees/${name}`;
  }

  open(): Promise<WorkTree> {
    return findWorkTree(this.root, { stateDir: this.workspace.settings.home });
  }

  /** Null if it was never finished, or its files have been deleted. */
  get start(): ObjectId | null {
    const record = readJson<{ tree: ObjectId }>(this.recordFile);
    if (record) checkFormat(`The record of worktree ${this.name}`, record);
    return existsSync(join(this.root, '.git')) ? (record?.tree ?? null) : null;
  }

  async markStart(workTree: WorkTree): Promise<void> {
    const { tree, head } = await this.workspace.capture(workTree, this.stateDir);
    await commitCheckpoint(workTree, {
      tree,
      parent: head,
      subject: `guild worktree ${this.name} start`,
      refs: [this.ref],
    });
    writeAtomically(this.recordFile, JSON.stringify({ format: FORMAT, tree }));
  }

  async change(): Promise<{ workTree: WorkTree; from: ObjectId; to: ObjectId }> {
    const { start } = this;
    if (!start) throw this.unknown();
    const workTree = await this.open();
    return { workTree, from: start, to: (await this.workspace.capture(workTree, this.stateDir)).tree };
  }

  unknown(): RundiffError {
    const others = listDir(join(this.dir, '..')).filter((name) => name !== this.name);
    const hint = others.length > 0 ? `It has ${others.join(', ')}.` : 'Make one with `rundiff worktree add`.';
    return new RundiffError('not_found', 'unknown_worktree', `This repository has no worktree ${this.name}. ${hint}`);
  }

  async delete(): Promise<void> {
    rmSync(join(this.dir, 'tree'), { recursive: true, force: true });
    // Not `worktree prune`, which would also forget the user's own worktrees on a disk that is not mounted.
    const { commonDir } = this.main;
    await userGit({ root: commonDir }, this.workspace.settings.env).attempt([
      'worktree',
      'remove',
      '--force',
      this.root,
    ]);
    await deleteRefs({ root: commonDir, gitDir: commonDir, commonDir }, this.ref);
    rmSync(this.dir, { recursive: true, force: true });
  }
}
