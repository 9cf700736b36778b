import { closeSync, fsync, fsyncSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { hasCode } from '../../shared/errors.ts';

/** Syncs a file, or the names in a folder. */
export async function syncPath(path: string | Buffer): Promise<void> {
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    await promisify(fsync)(file);
  } catch (error) {
    // Git may have packed the file meanwhile, and some network and FUSE file systems cannot sync a folder.
    if (!hasCode(error, 'ENOENT', 'EINVAL', 'ENOTSUP')) throw error;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Replaces a private file whole. The caller holds a lock, so one temporary name serves and none piles up. */
export function replaceFile(path: string, data: string | Buffer, { sync }: { sync: boolean }): void {
  const temporary = `${path}.new`;
  const file = openSync(temporary, 'w', 0o600);
  try {
    writeFileSync(file, data);
    if (sync) fsyncSync(file);
  } finally {
    closeSync(file);
  }
  renameSync(temporary, path);
}
