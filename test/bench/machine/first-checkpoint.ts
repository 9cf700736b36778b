// `rundiff start` in a fresh clone, beside a first snapshot into a repository of its own.
import { CLI } from '../../support/machine.ts';
import { compared } from '../frame/figures.ts';
import { interleaved, timed } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { machineWith, realTrees } from '../frame/trees.ts';
import { exec, onNewMachine, settleDisk } from './work.ts';

const SHADOW = `git init -q --bare ~/shadow; export GIT_DIR=~/shadow GIT_WORK_TREE=$PWD
  git add --all; git update-ref refs/snapshot $(git commit-tree -m first $(git write-tree))`;

export const measure: Row = async function* ({ quick }) {
  for (const tree of realTrees(quick)) {
    const owner = await machineWith(tree);
    const sample = (action) => (round: number) =>
      onNewMachine(owner, { RUNDIFF_RUN_ID: `run-${round}` }, async (machine) => {
        await settleDisk(machine);
        return timed(() => action(machine));
      });
    try {
      const rounds = quick || tree.name === 'linux' ? 1 : 3;
      const { ours, shadow } = await interleaved(
        {
          ours: sample((machine) => exec(machine, process.execPath, [CLI, 'start'])),
          shadow: sample((machine) => machine.sh(SHADOW)),
        },
        { rounds },
      );
      await owner.sh('git diff --quiet HEAD refs/guild/runs/run-0/start');
      const baseline = { name: 'a shadow repository', value: shadow };
      yield compared(`First checkpoint in a fresh clone, CLI, ${tree.label}`, 'ms', ours, baseline, 0.1);
    } finally {
      owner.destroy();
    }
  }
};
