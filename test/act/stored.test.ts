import { afterAll, beforeAll, expect, test } from 'vitest';
import { apply, end, push, restoreInto, runTests, start, undo } from '../../agent-uploader/index.ts';
import { newMachine } from '../support/machine.ts';
import { startTestService, type TestService } from '../support/service.ts';
import { disk, on, reasons, turn, YES } from './fixtures.ts';

const VALUE = 'Lk40Qz7sXm25Vc8r';

let service: TestService;
const tokens: Record<string, string> = {};

beforeAll(async () => {
  service = await startTestService();
  for (const scope of ['upload', 'download', 'read']) tokens[scope] = await service.token({ scopes: [scope] });
});
afterAll(() => service.close());

const machineFor = (run: string, scope: string, env = {}) =>
  newMachine({ RUNDIFF_RUN_ID: run, RUNDIFF_URL: service.url, RUNDIFF_TOKEN: tokens[scope], ...env });

test("a dead machine's work is applied or rebuilt, and no marker or stand-in replaces real content", async () => {
  const env = { DB_PASSWORD: VALUE, RUNDIFF_MAX_FILE_BYTES: '600000' };
  const agent = await machineFor('dead', 'upload', env).initRepository();
  const reviewer = machineFor('dead', 'download');
  await agent.sh('echo "$DB_PASSWORD" > db.cfg; echo A=1 > .env; git add -A; git commit -qm config');
  await reviewer.sh(`git clone -q '${agent.app}' .`);
  await start(on(agent));
  await turn(agent, 'c1', 'seq 80000 > long.txt; head -c 999 /dev/urandom > b.bin; chmod +x README.md; ln -s src link');
  await turn(
    agent,
    'c2',
    'echo x >> db.cfg; echo B=2 >> .env; seq 200000 > src/a.txt; echo "[REDACTED:as-text]" >> src/b.txt',
  );
  await end(on(agent));
  await push(on(agent));
  const [before, final] = [disk(reviewer.app), disk(agent.app)];
  agent.destroy();

  await expect(apply({ ...on(reviewer), token: tokens.read }, 'dead', YES)).rejects.toMatchObject({
    kind: 'forbidden',
  });
  await expect(apply(on(reviewer), 'other', YES)).rejects.toMatchObject({ kind: 'not_found' });
  expect((await apply(on(reviewer), 'dead', { task: 'c1', dryRun: true })).changes).toHaveLength(4);
  const { status, stdout } = await reviewer.try('rundiff apply dead --yes --json');
  expect([status, reasons(JSON.parse(stdout))]).toEqual([
    1,
    { '.env': 'masked', 'db.cfg': 'masked', 'src/a.txt': 'not_kept' },
  ]);
  const untouched = { '.env': before['.env'], 'db.cfg': before['db.cfg'], 'src/a.txt': before['src/a.txt'] };
  expect(disk(reviewer.app)).toEqual({ ...final, ...untouched });

  const dir = `${reviewer.home}/rebuilt`;
  const rebuilt = await restoreInto(on(reviewer), 'dead', dir);
  expect([reasons(rebuilt), rebuilt.warnings]).toEqual([
    { 'src/a.txt': 'not_kept' },
    ['These have markers in place of secrets: .env, db.cfg'],
  ]);
  const marked = expect.stringContaining('[REDACTED:');
  expect(disk(dir)).toEqual({ ...final, '.env': marked, 'db.cfg': marked, 'src/a.txt': undefined });
});

test('the service shows an undo and a test, and a run that spans machines is applied whole', async () => {
  const first = await machineFor('acted', 'upload').initRepository();
  const [second, reviewer] = [machineFor('acted', 'upload'), machineFor('acted', 'download')];
  for (const machine of [second, reviewer]) await machine.sh(`git clone -q '${first.app}' .`);
  await turn(first, 'c1', 'echo kept > kept.txt');
  await turn(first, 'c2', 'echo undone >> README.md');
  await end(on(first), { exitCode: 3 });
  const { safety_checkpoint: id } = await undo(on(first), YES);
  await runTests(on(first), { command: ['true'] });
  await push(on(first));
  expect(await service.ok('/api/runs/acted')).toMatchObject({
    status: 'ended',
    exit_code: 3,
    prompt: null,
    repos: [{ files_changed: 1, tested: 'passed' }],
  });
  expect((await service.ok(`/api/runs/acted/tasks/${id}/diff`)).diff).toContain('\n-undone\n');

  await second.sh('echo kept > kept.txt');
  await turn(second, 'c3', 'echo more >> src/a.txt');
  await push(on(second));
  expect((await apply(on(reviewer), 'acted', YES)).warnings).toEqual([expect.stringContaining('has not ended')]);
  expect(disk(reviewer.app)).toEqual(disk(second.app));
});
