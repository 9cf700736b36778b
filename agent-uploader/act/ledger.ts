import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { checkFormat, FORMAT } from '../../shared/format/version.ts';
import type { GitPath } from '../../shared/git/path.ts';
import type { Entry } from '../../shared/git/tree.ts';
import type { CallId, RunId } from '../../shared/ids.ts';
import type { ActCommand } from '../../shared/run/own-tasks.ts';
import { DAY_MS } from '../../shared/time.ts';
import { deleteRefs } from '../capture/refs.ts';
import type { WorkTree } from '../capture/types.ts';
import type { Settings } from '../settings/settings.ts';
import { writeAtomically } from '../state/durable.ts';
import { listDir, makePrivateDir, readJson } from '../state/files.ts';
import { isGone, ownedName } from '../state/processes.ts';
import { findRun, type Run, randomId } from '../state/run.ts';
import { actsDir } from './workspace.ts';
import { DiskView } from './writer/disk-view.ts';
import { fileKey, type Remembered } from './writer/permissions.ts';
import { removeStages } from './writer/stage.ts';

/** What an act does to one working tree. Its safety checkpoint holds every `old`. */
export interface ActedTree {
  workTree: WorkTree;
  steps: { path: GitPath; old: Entry | null; new: Entry | null; oldBits: number | null }[];
  folders: [GitPath, number][];
  stages: GitPath[];
}

/** One command that changed files. It is saved before the first of them changes, and never leaves the machine. */
export interface Act {
  format: typeof FORMAT;
  number: number;
  /** Names its safety checkpoint, and its task in the run's record. */
  id: CallId;
  command: ActCommand;
  summary: string;
  at: string;
  run: { id: RunId; machine: string } | null;
  /** The turn that an undo or a redo is of. */
  turn: string | null;
  /** It left files that `--force` would take. */
  forcible: boolean;
  /** `cut_short` is a `begun` whose process is known to have died. */
  state: 'begun' | 'cut_short' | 'done' | 'taken_back';
  owner: string;
  trees: ActedTree[];
}

const KEPT_MS = 30 * DAY_MS;
const SILENCE_MS = 3_600_000;

export const safetyRef = (id: string): string => `refs/guild/safety/${id}`;

/** This machine's acts, oldest first. */
export class Ledger {
  readonly acts: Act[];

  constructor(private readonly settings: Settings) {
    const names = listDir(actsDir(settings)).filter((name) => name.endsWith('.json'));
    this.acts = names.flatMap((name) => readJson<Act>(join(actsDir(settings), name)) ?? []);
    for (const act of this.acts) checkFormat(`The record of ${act.id}`, act);
    this.acts.sort((a, b) => a.number - b.number);
  }

  of(run: Run): Act[] {
    return this.acts.filter((act) => act.run?.machine === run.machine && act.state !== 'taken_back');
  }

  draft(details: Pick<Act, 'command' | 'summary' | 'turn' | 'forcible' | 'trees'>, run: Run | null): Act {
    return {
      format: FORMAT,
      number: (this.acts.at(-1)?.number ?? 0) + 1,
      id: `rundiff-${details.command}-${randomId().slice(0, 8)}` as CallId,
      at: new Date().toISOString(),
      run: run && { id: run.id, machine: run.machine },
      state: 'begun',
      owner: ownedName(),
      ...details,
    };
  }

  save(act: Act, state: Act['state']): void {
    act.state = state;
    if (!this.acts.includes(act)) this.acts.push(act);
    makePrivateDir(actsDir(this.settings));
    writeAtomically(this.fileOf(act), JSON.stringify(act));
  }

  remembered(root: string): Remembered {
    const remembered: Remembered = { files: new Map(), folders: new Map() };
    for (const tree of this.acts.flatMap(({ trees }) => trees).filter(({ workTree }) => workTree.root === root)) {
      for (const { path, old, oldBits } of tree.steps) {
        if (old && oldBits !== null) remembered.files.set(fileKey(path, old), oldBits);
      }
      for (const [path, bits] of tree.folders) remembered.folders.set(path, bits);
    }
    return remembered;
  }

  isCutShort(act: Act): boolean {
    return act.state === 'cut_short' || (act.state === 'begun' && isGone(act.owner, this.fileOf(act), SILENCE_MS));
  }

  /** Clears the temporary files of acts that were killed in these trees, and gives those acts. Each is given once. */
  tidy(roots: readonly string[]): Act[] {
    const isHere = ({ trees }: Act): boolean => trees.some(({ workTree }) => roots.includes(workTree.root));
    const killed = this.acts.filter((act) => act.state === 'begun' && isHere(act) && this.isCutShort(act));
    for (const act of killed) {
      for (const { workTree, stages } of act.trees) removeStages(new DiskView(workTree), stages);
      this.save(act, 'cut_short');
    }
    return killed;
  }

  /** An act is kept for 30 days, and for as long as its run is: `redo` depends on it. */
  async expire(): Promise<void> {
    for (const act of this.acts.filter(({ at }) => Date.now() - Date.parse(at) > KEPT_MS)) {
      if (act.run && findRun(this.settings, act.run.id)?.machine === act.run.machine) continue;
      for (const { commonDir } of act.trees.map(({ workTree }) => workTree)) {
        const clone = { root: commonDir, gitDir: commonDir, commonDir };
        if (existsSync(commonDir)) await deleteRefs(clone, safetyRef(act.id));
      }
      rmSync(this.fileOf(act), { force: true });
    }
  }

  private fileOf({ id }: Act): string {
    return join(actsDir(this.settings), `${id}.json`);
  }
}
