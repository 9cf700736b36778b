// A small, real run for `npm start` to show: three commands in a scratch repository, which is then deleted.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const EXAMPLE = { run: 'example', repository: 'stats' };

const MEAN = `export function mean(values) {
  return values.reduce((sum, value) => sum + value) / values.length;
}
`;
const SAFE_MEAN = `export function mean(values) {
  if (values.length === 0) throw new RangeError('no values');
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
`;
const MEDIAN = `
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return mean([sorted[Math.floor(middle)], sorted[Math.ceil(middle)]]);
}
`;
const TEST = `import assert from 'node:assert';
import { median } from './stats.mjs';

assert.equal(median([4, 1, 3, 2]), 2.5);
`;

/** Records the run with the built command line, and returns once its machine is gone. */
export function recordExample({ cli, url, token }) {
  const machine = mkdtempSync(join(tmpdir(), 'rundiff-example-'));
  const repository = join(machine, EXAMPLE.repository);
  const env = {
    PATH: process.env.PATH,
    HOME: machine,
    GIT_CONFIG_NOSYSTEM: '1',
    RUNDIFF_URL: url,
    RUNDIFF_TOKEN: token,
    RUNDIFF_RUN_ID: EXAMPLE.run,
    RUNDIFF_AGENT_ID: 'example-script',
    METRICS_API_KEY: randomBytes(16).toString('hex'),
  };
  const run = (program, ...args) => execFileSync(program, args, { cwd: repository, env, stdio: ['ignore', 2, 2] });
  const rundiff = (...args) => run(process.execPath, cli, ...args);
  const write = (file, text) => writeFileSync(join(repository, file), text);
  const task = (id, prompt, work) => {
    rundiff('task', 'start', id, '--prompt', prompt);
    work();
    rundiff('task', 'end', id);
  };

  try {
    mkdirSync(repository);
    write('stats.mjs', MEAN);
    run('git', 'init', '--quiet', '--initial-branch=main');
    run('git', 'add', '.');
    run('git', '-c', 'user.name=example', '-c', 'user.email=example@example.invalid', 'commit', '-qm', 'Add mean');

    rundiff('start', '--scope', '*.mjs', '--prompt', 'Make mean safe on an empty list, and add a median.');
    task('fix-mean', 'Refuse an empty list in mean.', () => write('stats.mjs', SAFE_MEAN));
    task('add-median', 'Add a median, with a test.', () => {
      appendFileSync(join(repository, 'stats.mjs'), MEDIAN);
      write('stats.test.mjs', TEST);
    });
    task('configure', 'Set up metrics.', () => write('metrics.ini', `api_key = ${env.METRICS_API_KEY}\n`));
    rundiff('end');
    rundiff('push');
  } finally {
    rmSync(machine, { recursive: true, force: true, maxRetries: 5 });
  }
}
