// What a run of 1,000 small tasks costs the service, beside one of 100. Each task is pushed by itself.

import { metered } from '../ingest/meter.ts';
import { Sender, Workshop } from '../ingest/sender.ts';
import { startTestService } from '../support/service.ts';

const FILES = 20;
const DIFFS = 41;

const service = await startTestService();
const workshop = new Workshop();
const pathOf = (nth) => `src/part-${nth % 4}/file-${nth % FILES}.txt`;
const text = (nth, word) => `${`a line of file ${nth % FILES}\n`.repeat(40)}${word}\n`;

async function timed(action) {
  const [wall, cpu] = [performance.now(), process.cpuUsage()];
  const result = await action();
  const { user, system } = process.cpuUsage(cpu);
  return { result, ms: performance.now() - wall, cpuMs: (user + system) / 1000 };
}

/** Runs of any length end with the same files. */
async function ingest(tasks) {
  const machine = new Sender(service, workshop);
  machine.startGeneration();
  await machine.checkpoint(Object.fromEntries(Array.from({ length: FILES }, (_, nth) => [pathOf(nth), text(nth, '')])));
  await machine.push();
  const total = { ms: 0, cpuMs: 0, uploaded: 0, moved: 0 };
  for (let nth = 0; nth < tasks; nth++) {
    await machine.task(`t${nth}`, { [pathOf(nth)]: text(nth, `${tasks - nth} to go`) });
    const { result, moved } = await metered(service.services, () => timed(() => machine.push()));
    total.ms += result.ms;
    total.cpuMs += result.cpuMs;
    total.moved += moved;
    total.uploaded += JSON.stringify(machine.events.slice(-2)).length + machine.events.at(-1).step.size;
  }
  return { run: machine.run, total, diffs: [] };
}

try {
  await ingest(100);
  const runs = [await ingest(100), await ingest(1000)];
  for (let round = 0; round < DIFFS; round++) {
    for (const { run, diffs } of runs)
      diffs.push((await timed(() => service.ok(`/api/runs/${run}/changes/app/diff`))).ms);
  }
  const [short, long] = runs.map(({ total, diffs }) => ({ ...total, diffMs: diffs.sort((a, b) => a - b)[DIFFS >> 1] }));
  const row = (name) => ({
    100: Math.round(short[name]),
    1000: Math.round(long[name]),
    ratio: (long[name] / short[name]).toFixed(2),
  });
  console.table(Object.fromEntries(Object.keys(short).map((name) => [name, row(name)])));
} finally {
  await service.close();
  workshop.repo.remove();
}
