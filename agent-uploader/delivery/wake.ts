import { spawn } from 'node:child_process';
import { join } from 'node:path';
import type { RunId } from '../../shared/ids.ts';
import { sha256Of } from '../../shared/sha256.ts';
import type { Settings } from '../settings/settings.ts';
import { writeAtomically } from '../state/durable.ts';
import { readIfPresent } from '../state/files.ts';
import { isLocked } from '../state/lock.ts';
import { programCommand } from '../state/program.ts';
import { lockPath, type Run } from '../state/run.ts';
import { noteError } from './last-error.ts';

/** The job holds a token, so it travels in the environment and not among the arguments. */
export const JOB_VARIABLE = 'RUNDIFF_WORKER_JOB';

/** By default V8 lets the garbage of a whole tree's scan grow to several times what is in use. */
const THRIFTY_HEAP = ['--max-semi-space-size=2', '--heap-growing-percent=40'];

export interface WorkerJob {
  run: RunId;
  settings: Omit<Settings, 'env'>;
}

/** Tells apart settings that lead to another service, or to it as someone else. */
export function accessKey({ url, token, oidcTokenFile, oidcAudience, env }: Settings): string {
  const identity = token ?? oidcTokenFile ?? [env.ACTIONS_ID_TOKEN_REQUEST_TOKEN, oidcAudience];
  return sha256Of(JSON.stringify(url && [url, identity])).slice(0, 12);
}

/** The key of every worker that can publish but not upload, such as a hook's with a bare environment. */
const LOCAL = 'local';

export function workerKey(settings: Settings): string {
  const { url, token, oidcTokenFile, env } = settings;
  return url && (token || oidcTokenFile || env.ACTIONS_ID_TOKEN_REQUEST_TOKEN) ? accessKey(settings) : LOCAL;
}

const wantedFile = (run: Run): string => join(run.deliveryDir, 'worker');

/** The key of the settings that last woke a worker that can upload. */
const wantedUploader = (run: Run): string | undefined => readIfPresent(wantedFile(run))?.toString();

export const workerLock = (run: Run, key: string): string => lockPath(run, `worker-${key}`);

function isUploaderAlive(run: Run): boolean {
  const key = wantedUploader(run);
  return key !== undefined && isLocked(workerLock(run, key));
}

export function isWorkerAlive(run: Run): boolean {
  return isUploaderAlive(run) || isLocked(workerLock(run, LOCAL));
}

/** A worker gives way to the latest that can upload. One that cannot replaces none, not even one that is only starting. */
export function isWorkerWanted(run: Run): boolean {
  const key = workerKey(run.settings);
  return key === LOCAL ? !isUploaderAlive(run) : wantedUploader(run) === key;
}

/**
 * Call after appending to the journal. A live worker watches the journal, and looks at it once more after giving up its
 * lock, so finding the lock held is all that a wake takes. A failure is left for `status` and `push` to report.
 */
export function wakeWorker(run: Run): void {
  try {
    const key = workerKey(run.settings);
    if (key !== LOCAL && !isWorkerWanted(run)) writeAtomically(wantedFile(run), key, { sync: false });
    else if (key === LOCAL ? isWorkerAlive(run) : isUploaderAlive(run)) return;

    const { env: given, ...settings } = run.settings;
    const job: WorkerJob = { run: run.id, settings: { ...settings, labels: {}, given: {} } };
    // The caller's NODE_OPTIONS may name a debugger's port, or files in its own folder.
    const env = { PATH: process.env.PATH, ...given, NODE_OPTIONS: undefined, [JOB_VARIABLE]: JSON.stringify(job) };
    const [node, script] = programCommand();
    spawn(node, [...THRIFTY_HEAP, script, 'worker'], { cwd: run.dir, env, detached: true, stdio: 'ignore' })
      .on('error', (error) => noteError(run, error))
      .unref();
  } catch (error) {
    noteError(run, error);
  }
}
