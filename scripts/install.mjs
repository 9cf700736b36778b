// Installs from the lock file where that has not been done, so that a fresh clone needs only one command.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const readJson = (file) => JSON.parse(readFileSync(new URL(file, root), 'utf8'));

const { dependencies, devDependencies } = readJson('package.json');
const isInstalled = ([name, version]) => {
  const manifest = `node_modules/${name}/package.json`;
  return existsSync(new URL(manifest, root)) && readJson(manifest).version === version;
};

if (!Object.entries({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  console.error('Installing dependencies…');
  const install = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  process.exitCode = spawnSync('npm', install, { cwd: root, stdio: ['ignore', 2, 2] }).status ?? 1;
}
