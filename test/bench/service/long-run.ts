// A run of 1,000 small tasks beside one of 100, from the working tree to the service. Each task is pushed by itself.
import fs from 'node:fs';
import path from 'node:path';
import { end, push, start, task } from '../../../agent-uploader/index.ts';
import { Machine } from '../../support/machine.ts';
import { startTestService, type TestService } from '../../support/service.ts';
import { compared } from '../frame/figures.ts';
import { interleaved, timed } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { checkSame } from './git-baseline.ts';

const FILES = 20;
const LONGER = 10;

/** Runs of any length end with the same files. */
function write({ app }: Machine, tasksLeft: number, word: string) {
  const nth = tasksLeft % FILES;
  const file = path.join(app, `part-${nth % 4}`, `file-${nth}.txt`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, `${`a line of file ${nth}\n`.repeat(40)}${word} ${tasksLeft}\n`);
}

async function beginRun(service: TestService, machine: Machine, tasks: number) {
  for (let nth = 0; nth < FILES; nth++) write(machine, nth, 'first');
  await machine.sh('git init -q; git add -A; git commit -qm first');
  const local = { cwd: machine.app, env: machine.env, runId: `tasks-${tasks}` };
  // Only the push knows the service, so that no background worker does part of what is timed.
  const thenPush = async (record: () => Promise<unknown>) => {
    run.ms += await timed(() => record().then(() => push({ ...local, url: service.url, token: service.adminToken })));
  };
  const run = {
    ms: 0,
    diffUrl: `/api/runs/${local.runId}/changes/app/diff`,
    nextTask: () => thenPush(() => task(local, `t${--tasks}`, () => write(machine, tasks, 'edited'))),
    end: () => thenPush(() => end(local)),
    async storedBytes() {
      let bytes = 0;
      for (const prefix of ['runs', 'derived/runs']) {
        for await (const { size } of service.services.objects.list(`${prefix}/${local.runId}/`)) bytes += size;
      }
      return bytes;
    },
  };
  await thenPush(() => start(local));
  return run;
}

export const measure: Row = async function* ({ quick }) {
  const tasks = quick ? FILES : 100;
  const service = await startTestService({ s3: undefined });
  const machines = [new Machine(), new Machine()];
  try {
    const short = await beginRun(service, machines[0], tasks);
    const long = await beginRun(service, machines[1], LONGER * tasks);
    // The runs take turns, so that neither has the warmer code or the quieter machine.
    for (let done = 0; done < tasks; done++) {
      for (let turn = 0; turn < LONGER; turn++) await long.nextTask();
      await short.nextTask();
    }
    const gitsPatch = await machines[0].sh('git diff --full-index');
    for (const run of [short, long]) {
      await run.end();
      checkSame(run.diffUrl, (await service.ok(run.diffUrl)).diff, `${gitsPatch}\n`);
    }

    const what = `a run of ${(LONGER * tasks).toLocaleString('en-US')} small tasks`;
    const beside = (value: number) => ({ name: `${tasks} tasks`, value });
    yield compared(
      `Bytes stored for ${what}`,
      'bytes',
      await long.storedBytes(),
      beside(await short.storedBytes()),
      12,
    );
    yield compared('Time to record and push it', 'ms', long.ms, beside(short.ms), 12);
    const diffOf = (run) => () => timed(() => service.ok(run.diffUrl));
    const ms = await interleaved({ short: diffOf(short), long: diffOf(long) }, { rounds: 41, warmUp: 5 });
    yield compared('Its diff, for the same change', 'ms', ms.long, beside(ms.short), 2);
  } finally {
    for (const machine of machines) machine.destroy();
    await service.close();
  }
};
