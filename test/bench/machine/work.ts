import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { Machine } from '../../support/machine.ts';

/** Starts a program in the machine's clone with no shell in between, and gives its output. */
export async function exec(machine: Machine, program: string, args: string[], env: Record<string, string> = {}) {
  const options = { cwd: machine.app, env: { ...machine.env, ...env }, maxBuffer: 2 ** 28 };
  return (await promisify(execFile)(program, args, options)).stdout.trimEnd();
}

/** Three source files, a quarter of the tree apart. */
export async function threeFiles(machine: Machine): Promise<string[]> {
  const paths = (await exec(machine, 'git', ['ls-files', '*.go', '*.c'])).split('\n');
  return [1, 2, 3].map((quarter) => paths[Math.floor((paths.length * quarter) / 4)]);
}

/** Adds a line to each file. The last is saved as many editors and harnesses do it, by a rename over the old one. */
export function edit(machine: Machine, files: string[], line: string) {
  const paths = files.map((file) => path.join(machine.app, file));
  const last = paths.pop();
  for (const each of paths) fs.appendFileSync(each, `// ${line}\n`);
  fs.writeFileSync(`${last}.tmp`, `${fs.readFileSync(last)}// ${line}\n`);
  fs.renameSync(`${last}.tmp`, last);
}

/** Lends `owner`'s clone to a machine with no state of rundiff's, which spares cloning it again. */
export async function onNewMachine<Result>(
  owner: Machine,
  env: Record<string, string>,
  action: (machine: Machine) => Promise<Result>,
): Promise<Result> {
  const machine = new Machine(env);
  fs.renameSync(owner.app, machine.app);
  try {
    return await action(machine);
  } finally {
    fs.renameSync(machine.app, owner.app);
    machine.destroy();
  }
}

/** Whatever the clone or a contender left unwritten would otherwise slow the next one's fsync. */
export const settleDisk = (machine: Machine) => exec(machine, 'sync', ['--file-system', '.']);
