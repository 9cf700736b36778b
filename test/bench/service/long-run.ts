// A run of 1,000 small tasks beside one of 100, from the working tree to the service.
import fs from 'node:fs';
import path from 'node:path';
import { end, push, start, task } from '../../../agent-uploader/index.ts';
import { Machine } from '../../support/machine.ts';
import { startTestService, type TestService } from '../../support/service.ts';
import { compared } from '../frame/figures.ts';
import { interleaved, timed } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { checkSame } from './git-baseline.ts';

const FILES = 10;
const LONGER = 10;

/** Runs of any length end with the same files. */
function write({ app }: Machine, tasksLeft: number, word: string) {
  const nth = tasksLeft % FILES;
  const file = path.join(app, `part-${nth % 4}`, `file-${nth}.txt`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, `${`a line of file ${nth}\n`.repeat(40)}${word} ${tasksLeft}\n`);
}

/** Each task begins as the last one ends, while the worker uploads. The time runs until all is stored. */
async function recordRun(service: TestService, runId: string, tasks: number) {
  const machine = new Machine();
  try {
    for (let nth = 0; nth < FILES; nth++) write(machine, nth, 'first');
    await machine.sh('git init -q; git add -A; git commit -qm first');
    const run = { cwd: machine.app, env: machine.env, runId, url: service.url, token: service.adminToken };
    const ms = await timed(async () => {
      await start(run);
      for (let left = tasks - 1; left >= 0; left--) await task(run, `t${left}`, () => write(machine, left, 'edited'));
      await end(run);
      await push(run);
    });
    const readDiff = () => service.ok(`/api/runs/${runId}/changes/app/diff`);
    checkSame(runId, (await readDiff()).diff, `${await machine.sh('git diff --full-index')}\n`);
    let bytes = 0;
    for (const prefix of ['runs', 'derived/runs']) {
      for await (const { size } of service.services.objects.list(`${prefix}/${runId}/`)) bytes += size;
    }
    return { ms, bytes, timeDiff: () => timed(readDiff) };
  } finally {
    machine.destroy();
  }
}

export const measure: Row = async function* ({ quick }) {
  const tasks = quick ? 10 : 100;
  const service = await startTestService({ s3: undefined });
  try {
    // The short run comes second, since cold code would flatter the long one.
    const long = await recordRun(service, 'long', LONGER * tasks);
    const short = await recordRun(service, 'short', tasks);
    const what = `a run of ${(LONGER * tasks).toLocaleString('en-US')} small tasks`;
    const beside = (value: number) => ({ name: `${tasks} tasks`, value });
    yield compared(`Bytes stored for ${what}`, 'bytes', long.bytes, beside(short.bytes), 12);
    yield compared('Time to record and push it', 'ms', long.ms, beside(short.ms), 12);
    const ms = await interleaved({ short: short.timeDiff, long: long.timeDiff }, { rounds: quick ? 5 : 41, warmUp: 5 });
    yield compared('Its diff, for the same change', 'ms', ms.long, beside(ms.short), 2);
  } finally {
    await service.close();
  }
};
