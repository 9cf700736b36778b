import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, RundiffError } from '../../shared/errors.ts';
import { maskMessage } from '../secrets/mask-message.ts';
import { writeAtomically } from '../state/durable.ts';
import { readJsonIfSound } from '../state/files.ts';
import type { Run } from '../state/run.ts';

export interface LastError {
  at: string;
  code: string;
  message: string;
}

const errorFile = (run: Run): string => join(run.deliveryDir, 'last-error.json');

/** The worker has no streams, so this is its only log. */
export function noteError(run: Run, error: unknown): void {
  const code = error instanceof RundiffError ? error.code : 'internal_error';
  const message = maskMessage(messageOf(error), run.settings.env, run.settings);
  const note: LastError = { at: new Date().toISOString(), code, message };
  try {
    writeAtomically(errorFile(run), JSON.stringify(note), { sync: false });
  } catch {
    // The disk may be the very thing that failed.
  }
}

export function clearError(run: Run): void {
  rmSync(errorFile(run), { force: true });
}

export function readLastError(run: Run): LastError | null {
  return readJsonIfSound(errorFile(run));
}
