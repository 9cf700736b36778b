import { expect, test, vi } from 'vitest';
import { fakeValue, openMachine, shipped } from './world.ts';

vi.mock('../../agent-uploader/delivery/wake.ts', async (real) => ({ ...(await real()), wakeWorker() {} }));

const [ONE, TWO] = [fakeValue('one'), fakeValue('two')];
const COMMITTED = 'echo PORT=80 > .env; git add -A; git commit -qm env';

test('a listed file keeps its committed lines and true counts, and no other line', async () => {
  const world = await openMachine({ setup: `${COMMITTED}; echo KEY=${ONE} >> .env` });
  await world.record(
    `sed -i s/${ONE}/${TWO}/ .env; echo DEBUG=1 >> .env; git commit -qam leak; echo KEY= > .env.example`,
  );
  const { diff, file, bytes, checkpoints } = await shipped(world);
  expect(diff('--numstat')).toBe('2\t1\t.env\n1\t0\t.env.example\n');
  expect(file('.env')).toMatch(/^PORT=80\n(\[REDACTED:denied:.*\]\n){2}$/);
  expect(file('.env.example')).toBe('KEY=\n');
  expect(checkpoints[0]?.omitted.added).toEqual([{ path: '.env', reason: 'denied' }]);
  expect(bytes()).not.toMatch(new RegExp(`${ONE}|${TWO}|DEBUG`));
});

test('an untouched, committed file on the list is not an omission', async () => {
  const world = await openMachine({ setup: COMMITTED });
  await world.record('echo more >> README.md');
  const { file, checkpoints } = await shipped(world);
  expect(file('.env')).toBe('PORT=80\n');
  expect(checkpoints.flatMap(({ omitted }) => omitted.added)).toEqual([]);
});

test.each([
  ['a rename', 'mv .env notes.txt', 'R100\t.env\tnotes.txt\n'],
  ['a copy', 'cp .env notes.txt', 'A\tnotes.txt\n'],
  ['a rename with an edit', 'mv .env notes.txt; echo C=3 >> notes.txt', /notes\.txt/],
  ['a removal', 'rm .env', 'D\t.env\n'],
])('hidden lines stay hidden through %s', async (_name, work, status) => {
  const world = await openMachine({ setup: `printf 'A=${ONE}\\nB=${TWO}\\n' > .env` });
  await world.record(work);
  const { diff, bytes } = await shipped(world);
  expect(diff('--name-status')).toMatch(status);
  expect(bytes()).not.toMatch(new RegExp(`${ONE}|${TWO}`));
});

test('a binary key shows that it changed, and nothing else', async () => {
  const world = await openMachine({ setup: `printf '\\0${ONE}' > store.p12` });
  await world.record(`printf '\\0${TWO}' > store.p12`);
  const { diff, bytes } = await shipped(world);
  expect(diff('--numstat')).toBe('-\t-\tstore.p12\n');
  expect(bytes()).not.toMatch(new RegExp(`${ONE}|${TWO}`));
});

test('lines that the run committed on an earlier machine stay hidden', async () => {
  const earlier = `echo KEY=${ONE} >> .env; git commit -qam work -m 'Guild-Run: run-1'; git commit -q --allow-empty -m host`;
  const world = await openMachine({ setup: `${COMMITTED}; ${earlier}` });
  await world.record('echo more >> README.md');
  const { file, bytes } = await shipped(world);
  expect(file('.env')).toMatch(/^PORT=80\n\[REDACTED:denied:.*\]\n$/);
  expect(bytes()).not.toContain(ONE);
});
