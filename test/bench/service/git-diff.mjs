// The baseline as a function: it spawns git from a small process, which forks faster than the benchmark's own.
import { execFileSync } from 'node:child_process';

export const handler = async ({ cwd, from, to }) =>
  execFileSync('git', ['diff', '--full-index', from, to], { cwd, encoding: 'utf8', maxBuffer: 2 ** 30 });
