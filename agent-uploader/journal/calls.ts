import { createHash } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CallId } from '../../shared/ids.ts';
import { makePrivateDir } from '../state/files.ts';
import { lockPath, type Run } from '../state/run.ts';

// An index of the journal's call ids, as one empty file each, so that a look-up does not slow down as the run grows.

/** Hashed, since some disks do not tell upper case from lower. */
const fileName = (call: CallId): string => createHash('sha1').update(call).digest('hex');

/** True only once the journal has been read to its end. */
export const isCallUsed = (run: Run, call: CallId): boolean => existsSync(join(run.dir, 'calls', fileName(call)));

export function markCallUsed(run: Run, call: CallId): void {
  if (!isCallUsed(run, call)) writeFileSync(join(makePrivateDir(join(run.dir, 'calls')), fileName(call)), '');
}

/** Held by the `exec` that runs the task, for as long as it lives. */
export const callLock = (run: Run, call: CallId): string => lockPath(run, `call-${fileName(call)}`);
