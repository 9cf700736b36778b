import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readRules } from '../../capture/rules.ts';
import { listDir } from '../../state/files.ts';

const LOCK_FILES = [
  ['pnpm-lock.yaml', 'pnpm test'],
  ['yarn.lock', 'yarn test'],
  ['bun.lock', 'bun run test'],
  ['bun.lockb', 'bun run test'],
] as const;

const PYTEST_SECTIONS = [
  ['pyproject.toml', /^\[tool\.pytest\b/m],
  ['setup.cfg', /^\[tool:pytest\]/m],
  ['tox.ini', /^\[pytest\]/m],
] as const;

const PYTHON_TEST = /^test.*\.py$|_test\.py$/;
const PYTHON_TEST_FOLDERS = ['.', 'tests', 'test'];

/** Empty for anything that is not a readable file. */
const textOf = (...path: string[]): string =>
  readRules(join(...path))
    .toString()
    .replace(/^\ufeff/, '');

function nodeCommand(root: string): string | null {
  let manifest: { scripts?: { test?: unknown }; packageManager?: unknown } | null;
  try {
    manifest = JSON.parse(textOf(root, 'package.json'));
  } catch {
    return null;
  }
  const script = manifest?.scripts?.test;
  if (typeof script !== 'string' || !script.trim() || script.includes('no test specified')) return null;
  const declared = String(manifest?.packageManager).split('@')[0];
  const found = LOCK_FILES.find(
    ([file, command]) => existsSync(join(root, file)) || command.startsWith(`${declared} `),
  );
  return found?.[1] ?? 'npm test';
}

function pythonCommand(root: string): string | null {
  const python = existsSync(join(root, '.venv/bin/python')) ? '.venv/bin/python' : 'python3';
  const isConfigured =
    ['pytest.ini', 'conftest.py', 'tests/conftest.py'].some((file) => existsSync(join(root, file))) ||
    PYTEST_SECTIONS.some(([file, section]) => section.test(textOf(root, file)));
  if (isConfigured) return `${python} -m pytest`;
  for (const folder of PYTHON_TEST_FOLDERS) {
    const files = listDir(join(root, folder)).filter((name) => PYTHON_TEST.test(name));
    if (files.length === 0) continue;
    // unittest would find none of a file's bare test functions, and pass.
    const isUnittest = (name: string): boolean =>
      name.startsWith('test') && /\bTestCase\b/.test(textOf(root, folder, name));
    if (!files.every(isUnittest)) return `${python} -m pytest`;
    const isPackage = folder === '.' || existsSync(join(root, folder, '__init__.py'));
    return `${python} -m unittest discover${isPackage ? '' : ` -s ${folder}`}`;
  }
  return null;
}

function makeCommand(root: string): string | null {
  const makefile = ['GNUmakefile', 'makefile', 'Makefile'].find((name) => existsSync(join(root, name)));
  return makefile && /^(?:[\w./-]+ +)*test(?: +[\w./-]+)* *::?(?![:=])/m.test(textOf(root, makefile))
    ? 'make test'
    : null;
}

/** The shell command that runs a project's tests, going by the files at its root. */
export function detectTestCommand(root: string): string | null {
  if (existsSync(join(root, 'Cargo.toml'))) return 'cargo test';
  if (existsSync(join(root, 'go.mod'))) return 'go test ./...';
  return nodeCommand(root) ?? pythonCommand(root) ?? makeCommand(root);
}
