import { setTimeout as sleep } from 'node:timers/promises';
import type { Run } from '../state/run.ts';
import { deadline } from './deadline.ts';
import { SUPERSEDED, sendHeartbeat, takeInterim, turnsToSkip } from './interim.ts';
import type { Recorded } from './outcome.ts';

/** A command that is slow to stop may be killed with its machine, so its work so far is kept this soon after the signal. */
const AFTER_STOP_MS = 2000;

export interface InterimOptions {
  /** Seconds, or 0 for no regular ones. */
  every: number;
  stop: AbortSignal;
  onNotice(message: string): void;
  /** Given each attempt, to report on. It must not reject. */
  watch(attempt: Promise<Recorded>): Promise<unknown>;
}

/** Takes interim checkpoints until the function that it returns is called. */
export function keepInterims(run: Run, { every, stop, onNotice, watch }: InterimOptions): () => Promise<void> {
  const ended = new AbortController();
  const limits = (): Parameters<typeof takeInterim>[1] => ({
    signal: deadline(run.settings.checkpointTimeout, ended.signal),
    onNotice,
  });
  const pause = (ms: number): Promise<boolean> => sleep(ms, true, { signal: ended.signal }).catch(() => false);
  let skips = 0;

  async function turn(): Promise<Recorded> {
    if (skips > 0 && !stop.aborted) {
      skips--;
      await sendHeartbeat(run, limits());
      return { run_id: run.id, checkpoints: [], gaps: [] };
    }
    const began = performance.now();
    const { recorded, spans } = await takeInterim(run, limits());
    if (every > 0 && !ended.signal.aborted)
      skips = await turnsToSkip(run, spans, (performance.now() - began) / 1000, every);
    return recorded;
  }

  async function regularly(): Promise<void> {
    while (every > 0 && (await pause(every * 1000))) await watch(turn());
  }

  async function onStop(): Promise<void> {
    if (await pause(AFTER_STOP_MS)) await watch(turn());
  }

  const loops = [regularly()];
  stop.addEventListener('abort', () => loops.push(onStop()), { once: true });
  return async () => {
    ended.abort(SUPERSEDED);
    await Promise.all(loops);
  };
}
