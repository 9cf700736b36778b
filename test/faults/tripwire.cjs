// Preloaded into the processes of the fault test. While the file that TRIPWIRE names says `kill N` or `full N`, the Nth
// change to the disk from then on kills the process, or is the first of those that find the disk full.
const childProcess = require('node:child_process');
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

const { readFileSync, writeFileSync } = fs;
let plan = '';
let left = 0;

function isDiskFull() {
  const current = readFileSync(process.env.TRIPWIRE, 'utf8');
  const [kind, count] = current.split(' ');
  if (current !== plan) [plan, left] = [current, Number(count)];
  if (!kind || --left > 0) return false;
  if (kind === 'kill') process.kill(process.pid, 'SIGKILL');
  return true;
}

const noSpace = () => Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });

function before(owner, names, check) {
  for (const name of names) {
    const original = owner[name];
    owner[name] = (...args) => check(...args) ?? original(...args);
  }
}

before(fs, ['renameSync', 'rmSync', 'mkdirSync', 'fdatasyncSync'], () => void isDiskFull());
before(fs.promises, ['rename', 'link', 'rm'], () => void isDiskFull());
before(fs.promises, ['open'], (_path, flags) => (isDiskFull() && flags === 'wx' ? Promise.reject(noSpace()) : null));
before(fs, ['writeFileSync'], (file, data) => {
  if (!isDiskFull() || data.length === 0) return;
  writeFileSync(file, data.slice(0, data.length >> 1));
  throw noSpace();
});
// The uploader starts its worker without NODE_OPTIONS.
before(childProcess, ['spawn'], (_command, args, options) => {
  isDiskFull();
  if (args.at(-1) === 'worker') options.env.NODE_OPTIONS = process.env.NODE_OPTIONS;
});
syncBuiltinESMExports();
