import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { RundiffError } from '../../shared/errors.ts';

export type Environment = Record<string, string | undefined>;

export const userHome = (env: Environment): string => env.HOME || homedir();

function xdgDir(env: Environment, variable: string, fallback: string): string {
  const given = env[variable];
  return join(given && isAbsolute(given) ? given : join(userHome(env), fallback), 'rundiff');
}

export const defaultHome = (env: Environment): string => xdgDir(env, 'XDG_STATE_HOME', '.local/state');
export const defaultConfigFile = (env: Environment): string =>
  join(xdgDir(env, 'XDG_CONFIG_HOME', '.config'), 'config.json');

export function foldersUpFrom(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [folder] : [folder, ...foldersUpFrom(parent)];
}

/** Follows links in as much of the path as exists. */
export function realPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(realPath(dirname(path)), basename(path));
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** The agent can write anywhere in a working tree, so nothing there may steer rundiff or hold its state. */
export function refuseInsideTree(what: string, path: string, root: string, remedy: string): void {
  if (!isWithin(path, root) && !isWithin(realPath(path), root)) return;
  const message = `${what} (${path}) is inside the working tree ${root}, where the agent can edit it. ${remedy}`;
  throw new RundiffError('invalid', 'inside_working_tree', message);
}
