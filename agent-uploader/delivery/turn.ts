import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readJsonIfSound } from '../state/files.ts';
import { type Lock, tryLock } from '../state/lock.ts';
import { lockPath, type Run } from '../state/run.ts';
import type { DeliveryProgress, Report } from './progress.ts';

const POLL_MS = 20;
const NOTE_EVERY_MS = 200;
const SILENCE_MS = 5000;

export type TakeTurn = (lane: string, attempt: (report: Report) => Promise<void>) => Promise<void>;

/**
 * Keeps a worker and a `push` from sending the same bytes at once. A turn lasts one attempt, so never through a backoff,
 * and is shared only by processes with the same `key`. Whoever waits shows the holder's progress, and goes ahead
 * without the turn once that stops: sending twice is safe.
 */
export function turnsOf(run: Run, key: string, signal: AbortSignal, report: Report): TakeTurn {
  async function wait(name: string, noteFile: string): Promise<Lock | null> {
    for (const since = Date.now(); ; await sleep(POLL_MS, undefined, { signal })) {
      const lock = tryLock(lockPath(run, name));
      if (lock) return lock;
      const notedAt = statSync(noteFile, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      if (Date.now() - Math.max(notedAt, since) > SILENCE_MS) return null;
      const note = readJsonIfSound<DeliveryProgress>(noteFile);
      if (note) report(note);
    }
  }

  return async (lane, attempt) => {
    const name = `${lane}-${key}`;
    const noteFile = join(run.deliveryDir, `progress-${name}`);
    const lock = await wait(name, noteFile);
    let notedAt = performance.now();
    try {
      await attempt((progress) => {
        report(progress);
        if (!lock || performance.now() - notedAt < NOTE_EVERY_MS) return;
        notedAt = performance.now();
        try {
          writeFileSync(noteFile, JSON.stringify(progress));
        } catch {
          // Uploading is what frees a full disk, so it goes on without the note.
        }
      });
    } finally {
      if (lock) rmSync(noteFile, { force: true });
      lock?.release();
    }
  };
}
