// `npm run bench [-- ROW…] [--quick]`: the table goes to standard output, and progress to standard error.
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import os from 'node:os';
import { parseArgs } from 'node:util';
import { type Figure, markdownTable } from './frame/figures.ts';
import { ROWS } from './rows.ts';

const ROW_PROCESS = new URL('frame/row-process.ts', import.meta.url);

function readArguments() {
  try {
    const { values, positionals } = parseArgs({ allowPositionals: true, options: { quick: { type: 'boolean' } } });
    const unknown = positionals.find((name) => !Object.hasOwn(ROWS, name));
    if (unknown !== undefined) throw new Error(`There is no row ${JSON.stringify(unknown)}.`);
    return { names: positionals.length > 0 ? positionals : Object.keys(ROWS), quick: values.quick === true };
  } catch (error) {
    console.error(`${error.message}\nUsage: npm run bench -- [ROW…] [--quick]\nRows: ${Object.keys(ROWS).join(' ')}`);
    process.exit(2);
  }
}

async function runRow(name: string, quick: boolean) {
  const figures: Figure[] = [];
  let failure: string | undefined;
  const child = fork(ROW_PROCESS, [new URL(ROWS[name], import.meta.url).href, String(quick)], {
    stdio: ['ignore', 2, 2, 'ipc'],
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' },
  });
  child.on('message', (message: { figure?: Figure; failure?: string }) => {
    failure ??= message.failure;
    if (!message.figure) return;
    figures.push(message.figure);
    console.error(markdownTable([message.figure]).split('\n')[2]);
  });
  const [status, signal] = await once(child, 'close');
  if (status !== 0) failure ??= `its process ended with ${signal ?? status}`;
  return { figures, failure };
}

function describeMachine() {
  const git = execFileSync('git', ['--version'], { encoding: 'utf8' }).trim().replace('version ', '');
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GiB`;
  const cores = `${os.availableParallelism()} cores (${os.cpus()[0].model.trim()})`;
  return `Machine: ${cores}, ${memory}, ${os.type()} ${os.arch()}, Node ${process.versions.node}, ${git}.`;
}

const { names, quick } = readArguments();
const table: Figure[] = [];
const failures: string[] = [];
for (const name of names) {
  const started = performance.now();
  console.error(`${name}: measuring, at a load of ${os.loadavg()[0].toFixed(1)}`);
  const { figures, failure } = await runRow(name, quick);
  table.push(...figures);
  if (failure) failures.push(`**Row \`${name}\` could not ${figures.length > 0 ? 'finish' : 'run'}:** ${failure}`);
  console.error(`${name}: took ${Math.round((performance.now() - started) / 1000)} s`);
}
const caveats = quick ? ['A quick run: fewer rounds, smaller inputs, and without the larger tree.'] : [];
console.log([markdownTable(table), describeMachine(), ...caveats, ...failures].join('\n\n'));
// A missed target is a finding. A row that did not run is a fault.
process.exitCode = failures.length > 0 ? 1 : 0;
