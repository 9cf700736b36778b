import { closeSync, fdatasyncSync, fsync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { hasCode } from '../../shared/errors.ts';
import { explainDiskError, tempPath } from './files.ts';

/** What some network and FUSE file systems answer when they are asked to sync a folder. */
const CANNOT_SYNC = ['EINVAL', 'ENOTSUP'];

export function syncDir(dir: string): void {
  const fd = openSync(dir, 'r');
  try {
    fsyncSync(fd);
  } catch (error) {
    if (!hasCode(error, ...CANNOT_SYNC)) throw error;
  } finally {
    closeSync(fd);
  }
}

/** Syncs a file, or the names in a folder, off the main thread. One that has gone, as into a pack, needs no sync. */
export async function syncPath(path: string | Buffer): Promise<void> {
  let fd: number | undefined;
  try {
    fd = openSync(path, 'r');
    await promisify(fsync)(fd);
  } catch (error) {
    if (!hasCode(error, 'ENOENT', ...CANNOT_SYNC)) throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function fill(fd: number, data: string | Uint8Array, sync: boolean): void {
  try {
    writeFileSync(fd, data);
    if (sync) fdatasyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Replaces a file whole or not at all. Only a cache, whose reader expects damage, should go without `sync`. */
export function writeAtomically(file: string, data: string | Uint8Array, { sync = true, mode = 0o600 } = {}): void {
  const temp = tempPath(dirname(file));
  try {
    fill(openSync(temp, 'wx', mode), data, sync);
    renameSync(temp, file);
    if (sync) syncDir(dirname(file));
  } catch (error) {
    rmSync(temp, { force: true });
    throw explainDiskError(error, file);
  }
}

/** The same under a lock, where one temporary name serves and none piles up. The folder is not synced. */
export function replaceFile(file: string, data: string | Uint8Array, { sync }: { sync: boolean }): void {
  fill(openSync(`${file}.new`, 'w', 0o600), data, sync);
  renameSync(`${file}.new`, file);
}
