// From a first checkpoint to a whole tree that is searched for 20 values, uploaded and verified.
import type { Machine } from '../../support/machine.ts';
import { startTestService } from '../../support/service.ts';
import { compared, limited } from '../frame/figures.ts';
import { interleaved, peakMemoryUnder, timed } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { machineWith, realTrees } from '../frame/trees.ts';
import { secretVariables } from './secrets.ts';
import { onNewMachine, settleDisk } from './work.ts';

/** The service is new each time, so it has no base to offer. */
async function firstPush(owner: Machine, run: string) {
  const service = await startTestService();
  const env = {
    ...secretVariables(20),
    RUNDIFF_URL: service.url,
    RUNDIFF_TOKEN: service.adminToken,
    RUNDIFF_RUN_ID: run,
  };
  try {
    return await onNewMachine(owner, env, async (machine) => {
      await settleDisk(machine);
      let ms: number;
      const peak = await peakMemoryUnder(machine.home, async () => {
        // The worker begins as this returns, so none of its work comes before the clock starts.
        await machine.sh('rundiff start');
        ms = await timed(() => machine.sh('rundiff push --timeout 900'));
      });
      if (!(await service.ok(`/api/runs/${run}`)).tree_complete) throw new Error('The tree is not complete.');
      return { ms, peak };
    });
  } finally {
    await service.close();
  }
}

export const measure: Row = async function* ({ quick }) {
  for (const tree of realTrees(quick)) {
    const owner = await machineWith(tree);
    const peaks: number[] = [];
    const contenders = {
      async push(round: number) {
        const { ms, peak } = await firstPush(owner, `run-${round}`);
        peaks.push(peak);
        return ms;
      },
      tar: () => timed(() => owner.sh('tar czf ~/tree.tgz --exclude=./.git .')),
    };
    try {
      const { push, tar } = await interleaved(contenders, { rounds: quick || tree.name === 'linux' ? 1 : 3 });
      const what = `First push with 20 secret values, ${tree.label}`;
      yield compared(what, 'ms', push, { name: '`tar czf`', value: tar }, 1);
      yield limited(`${what}: memory`, 'bytes', Math.max(...peaks), 300e6);
    } finally {
      owner.destroy();
    }
  }
};
