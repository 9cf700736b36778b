import { expect, test, vi } from 'vitest';
import { publish } from '../../agent-uploader/publish/publish.ts';
import { submitReview } from '../../agent-uploader/read/review.ts';
import { fakeValue, openMachine, shipped, useService } from '../delivery/world.ts';

vi.mock('../../agent-uploader/delivery/wake.ts', async (real) => ({ ...(await real()), wakeWorker() {} }));

const open = useService();
const VALUE = fakeValue('deploy');
const env = { DEPLOY_TOKEN: VALUE };
const large = (file: string, text: string) => `(seq 1000; echo ${text}) > ${file}`;

test.each([
  ['from the start', env],
  ['late', {}],
])('the stand-in of a large file tests no guess at a value that was learnt %s', async (_, first) => {
  const setup = `${large('kept', VALUE)}; ${large('edited', `${VALUE} 1`)}; ${large('plain', 'text')}`;
  const world = await openMachine({ setup, env: { RUNDIFF_MAX_FILE_BYTES: '1000' } });
  await world.start(first);
  await publish(world.run(first));
  await world.machine.sh(large('edited', `${VALUE} 2`));
  await world.end(env);
  const { file, diff } = await shipped(world, env);
  // Whoever guesses the whole file can make the local stand-in.
  const guessed = async (path: string) => `${await world.machine.sh(`git show refs/guild/runs/run-1/end:${path}`)}\n`;
  expect(file('plain')).toBe(await guessed('plain'));
  for (const path of ['kept', 'edited']) {
    expect(file(path)).toContain('content not kept (too_large)');
    expect(file(path)).not.toBe(await guessed(path));
  }
  expect(diff('--numstat')).toBe('1\t1\tedited\n');
});

test('an error that quotes a value masks it', async () => {
  const { machine } = await openMachine({ starter: false, env: { ...env, RUNDIFF_DEBUG: '1' } });
  const { stderr } = await machine.try('rundiff "$DEPLOY_TOKEN"');
  expect(stderr).toContain('There is no command "[REDACTED:DEPLOY_TOKEN]"');
  expect(stderr).not.toContain(VALUE);
});

test("a review's note is masked before it leaves the machine", async () => {
  const world = await open();
  await world.record('true');
  await world.push();
  const settings = world.settings({ ...env, RUNDIFF_TOKEN: await world.service.token({ scopes: ['review', 'read'] }) });
  const review = await submitReview(settings, world.id, { decision: 'changes_requested', note: `Rotate ${VALUE}` });
  expect(review.note).toBe('Rotate [REDACTED:DEPLOY_TOKEN]');
  expect(world.stored()).not.toContain(VALUE);
});
