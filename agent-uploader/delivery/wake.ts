import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { RunId } from '../../shared/ids.ts';
import type { Settings } from '../settings/settings.ts';
import { readIfPresent, writeAtomically } from '../state/files.ts';
import { isLocked } from '../state/lock.ts';
import { programCommand } from '../state/program.ts';
import { lockPath, type Run } from '../state/run.ts';
import { noteError } from './last-error.ts';

/** The job holds a token, so it travels in the environment and not among the arguments. */
export const JOB_VARIABLE = 'RUNDIFF_WORKER_JOB';

export interface WorkerJob {
  run: RunId;
  settings: Omit<Settings, 'env'>;
}

/** Tells apart settings that lead to another service, or to it as someone else. */
export function accessKey({ url, token, oidcTokenFile, oidcAudience, env }: Settings): string {
  const identity = token ?? oidcTokenFile ?? [env.ACTIONS_ID_TOKEN_REQUEST_TOKEN, oidcAudience];
  return createHash('sha256')
    .update(JSON.stringify(url && [url, identity]))
    .digest('hex')
    .slice(0, 12);
}

const wantedFile = (run: Run): string => join(run.deliveryDir, 'worker');

/** The `accessKey` of the settings that last woke a worker. A worker with any other gives way. */
export const wantedWorker = (run: Run): string | undefined => readIfPresent(wantedFile(run))?.toString();

export const workerLock = (run: Run, key: string): string => lockPath(run, `worker-${key}`);

export function isWorkerAlive(run: Run): boolean {
  const key = wantedWorker(run);
  return key !== undefined && isLocked(workerLock(run, key));
}

/**
 * Call after appending to the journal. A live worker watches the journal, and looks at it once more after giving up its
 * lock, so finding the lock held is all that a wake takes. A failure is left for `status` and `push` to report.
 */
export function wakeWorker(run: Run): void {
  try {
    const key = accessKey(run.settings);
    const isWanted = wantedWorker(run) === key;
    // A command with no URL, such as a hook with a bare environment, must not replace a worker that has one.
    if ((isWanted || !run.settings.url) && isWorkerAlive(run)) return;
    if (!isWanted) writeAtomically(wantedFile(run), key, { sync: false });

    const { env: given, ...settings } = run.settings;
    const job: WorkerJob = { run: run.id, settings: { ...settings, labels: {}, given: {} } };
    // The caller's NODE_OPTIONS may name a debugger's port, or files in its own folder.
    const env = { PATH: process.env.PATH, ...given, NODE_OPTIONS: undefined, [JOB_VARIABLE]: JSON.stringify(job) };
    const [node, script] = programCommand();
    spawn(node, [script, 'worker'], { cwd: run.dir, env, detached: true, stdio: 'ignore' })
      .on('error', (error) => noteError(run, error))
      .unref();
  } catch (error) {
    noteError(run, error);
  }
}
