import { describe, expect, test, vi } from 'vitest';
import { apply } from '../../agent-uploader/act/apply/apply.ts';
import { push } from '../../agent-uploader/delivery/push.ts';
import { compareMasked, valuesOf } from '../../shared/secrets/uncover.ts';
import { privateKey } from '../secrets/samples.ts';
import { fakeValue, openMachine, useService } from './world.ts';

vi.mock('../../agent-uploader/delivery/wake.ts', async (real) => ({ ...(await real()), wakeWorker() {} }));

const open = useService();
const VALUE = fakeValue('deploy');
const KEY = privateKey();
const knows = { DEPLOY_TOKEN: VALUE, DEPLOY_PRIVATE_KEY: KEY };
const COMMIT = 'git add -A; git commit -qm more';
const SETUP = `for f in same first second moved; do printf '%s\\nkey = "${VALUE}"\\n' $f > $f.cfg; done
  printf %s '${KEY}' > cert.txt; ${COMMIT}`;

type Env = Record<string, string>;
interface Part {
  env?: Env;
  work: string;
}

/** One run on two machines. The second clones the first's repository, once `between` has run there. */
async function twoMachines(first: Part, between: string, second: Part & { setup?: string }, setup = SETUP) {
  const world = await open({ setup, env: first.env });
  await world.record(first.work);
  await world.push();
  if (between) await world.machine.sh(between);
  const { RUNDIFF_RUN_ID, RUNDIFF_URL, RUNDIFF_TOKEN } = world.machine.env;
  const next = await openMachine({ env: { RUNDIFF_RUN_ID, RUNDIFF_URL, RUNDIFF_TOKEN, ...second.env } });
  await next.machine.sh(
    `git fetch -q ${world.machine.app} HEAD; git reset -q --hard FETCH_HEAD; ${second.setup ?? ''}`,
  );
  await next.record(second.work);
  await push(next.run(), { timeoutSeconds: 60 });

  const { checkpoints } = await world.get('/checkpoints');
  const fileAt = (path: string, checkpoint: string) =>
    world.get(`/changes/app/file?path=${path}&checkpoint=${checkpoint}`).then(String, () => null);
  return {
    ...world,
    versionsOf: (path: string) => Promise.all(checkpoints.map(({ id }: { id: string }) => fileAt(path, id))),
    counts: async () =>
      (await world.get('/changes/app/files')).files.map(
        ({ path, insertions, deletions }: Record<string, string>) => `${path} +${insertions} -${deletions}`,
      ),
    discontinuous: async () => (await world.get()).generations.map((one: Env) => one.discontinuous),
  };
}

test.each([
  ['second', {}, knows],
  ['first', knows, {}],
])('values that only the %s machine knows are hidden on both, and change no line', async (_, one, other) => {
  const run = await twoMachines({ env: one, work: `echo a >> README.md; ${COMMIT}` }, '', {
    env: other,
    work: `echo b >> second.cfg; git mv moved.cfg to.cfg; printf %s ${VALUE} | base64 > new.txt`,
  });
  expect(await run.counts()).toEqual(['README.md +1 -0', 'new.txt +1 -0', 'second.cfg +1 -0', 'to.cfg +0 -0']);
  expect(await run.diff()).toContain(' key = "[REDACTED:DEPLOY_TOKEN]"\n+b\n');
  expect(await run.diff()).toContain('+[REDACTED:DEPLOY_TOKEN:base64');
  expect(new Set(await run.versionsOf('same.cfg'))).toEqual(new Set(['same\nkey = "[REDACTED:DEPLOY_TOKEN]"\n']));
  expect(new Set(await run.versionsOf('cert.txt')).size).toBe(1);
  expect(await run.discontinuous()).toEqual([false, false]);
  const { secrets } = await run.service.ok(`/api/secrets?run_id=${run.id}`);
  expect(secrets.map(({ name }: Env) => name).sort()).toEqual(['DEPLOY_PRIVATE_KEY', 'DEPLOY_TOKEN']);
});

test('a file that the first machine edited and committed keeps its true counts and its author', async () => {
  const run = await twoMachines({ work: `echo a >> first.cfg; ${COMMIT}` }, '', { env: knows, work: 'true' });
  expect(await run.counts()).toEqual(['first.cfg +1 -0']);
  expect(await run.diff()).not.toContain(VALUE);
  expect((await run.get('/changes/app/blame?path=first.cfg')).ranges).toMatchObject([{ start_line: 3, end_line: 3 }]);
});

test('an untouched file is known as such from a later commit', async () => {
  const run = await twoMachines({ work: 'echo a >> README.md' }, COMMIT, { env: knows, work: 'true' });
  expect(await run.counts()).toEqual(['README.md +1 -0']);
  expect((await run.versionsOf('same.cfg'))[0]).toContain('[REDACTED:DEPLOY_TOKEN]');

  await run.machine.sh('git reset -q --hard HEAD~1');
  const settings = run.settings({ RUNDIFF_TOKEN: run.service.adminToken });
  await expect(apply(settings, run.id, { dryRun: true })).rejects.toThrow('--include-late-secrets');
  expect(await apply(settings, run.id, { dryRun: true, includeLateSecrets: true })).toMatchObject({
    changes: [{ path: 'README.md' }],
    left: [],
  });
});

test.each([
  ['a commit', 'process.env.KEY', `sed -i s/process.env.KEY/${VALUE}/ a.js; ${COMMIT}`, ''],
  ['set-up', 'sample-4f9a1c', '', `sed -i s/sample-4f9a1c/${VALUE}/ a.js`],
])('a value that %s put in the place of other text shows as an edit', async (_, text, between, setup) => {
  const second = { env: knows, setup, work: 'true' };
  const run = await twoMachines({ work: 'true' }, between, second, `echo 'key = ${text}' > a.js; ${COMMIT}`);
  expect(await run.diff()).toContain(`-key = ${text}\n+key = [REDACTED:DEPLOY_TOKEN]\n`);
  expect(await run.discontinuous()).toEqual([false, true]);
});

test('a value in an uncommitted file is hidden, under a name that claims no more than is known', async () => {
  const write = `echo "key = ${VALUE}" > made.cfg`;
  const run = await twoMachines({ work: write }, '', { env: knows, setup: write, work: 'true' }, '');
  expect((await run.versionsOf('made.cfg')).slice(1, 3)).toEqual([
    'key = [REDACTED:maybe-DEPLOY_TOKEN]\n',
    'key = [REDACTED:DEPLOY_TOKEN]\n',
  ]);
});

describe('comparing masked copies', () => {
  const compare = (one: string, other: string, encoding?: BufferEncoding) => {
    const { alike, uncovered } = compareMasked(Buffer.from(one, encoding), Buffer.from(other, encoding));
    return [alike, ...valuesOf(uncovered).map(({ label, value }) => `${label}=${value}`)];
  };

  test.each([
    ['[REDACTED:A]:[REDACTED:B]', 'aa:aaaaaa:bbbbbbbb', [true, 'A=aa:aaaaaa', 'B=bbbbbbbb']],
    ['[REDACTED:A] [REDACTED:B]', '[REDACTED:A] pässwörter', [true, 'B=pässwörter']],
    ['[REDACTED:A]\nbbbbbbbb', 'aaaaaaaa\n[REDACTED:B:hex]', [true, 'A=aaaaaaaa', 'B.hex=bbbbbbbb']],
    ['[REDACTED:OLD_NAME]', '[REDACTED:NEW_NAME]', [true]],
    ['k=[REDACTED:A];\nx', 'k=aaaaaaaa;\ny', [false, 'A=aaaaaaaa']],
    ['k=[REDACTED:A];\nx\nx', 'k=aaaaaaaa;\nx', [false, 'A=aaaaaaaa']],
    ['k=[REDACTED:A];', 'k=aaaaaaaa,', [false]],
    ['k=[REDACTED:A];', 'k=;', [false]],
    ['[REDACTED:denied:1]', 'aaaaaaaa', [true]],
  ])('%j with %j', (one, other, expected) => {
    expect(compare(one, other)).toEqual(expected);
    expect(compare(`\ufeff\n${other}`, `\ufeff\n${one}`, 'utf16le')).toEqual(expected);
  });
});
