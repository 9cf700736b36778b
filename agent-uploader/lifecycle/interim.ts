import { MiB } from '../../shared/limits.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { Run } from '../state/run.ts';
import { changedBytes } from './changes.ts';
import { outcomeOf, type Recorded } from './outcome.ts';
import { Recording, type RecordingOptions } from './recording.ts';
import { readRoster } from './roster.ts';
import { takeRound } from './round.ts';
import type { Span } from './tasks.ts';

const BYTES_PER_TURN = 8 * MiB;
const MOST_TURNS_SKIPPED = 9;

const heartbeat = ({ generation }: Recording): JournalEvent => ({
  type: 'heartbeat',
  at: new Date().toISOString(),
  generation,
});

/** A checkpoint of each repository that has changed, or a heartbeat if none has. Nothing once the generation has ended. */
export function takeInterim(run: Run, options: RecordingOptions): Promise<{ recorded: Recorded; spans: Span[] }> {
  return Recording.during(run, options, async (recording) => {
    if (!recording.isOpen) return { recorded: outcomeOf(run, []), spans: [] };
    await recording.learnSecrets();
    const { legs } = recording.progress;
    const events = await takeRound(recording, { kind: 'interim' }, { skipUnchanged: true });
    // One that gave way to the end checkpoint is not missed.
    const taken = options.signal?.reason === SUPERSEDED ? events.filter(({ type }) => type !== 'gap') : events;
    await recording.append(() => (events.length > 0 ? taken : [heartbeat(recording)]));
    const spans = readRoster(run).flatMap(({ leg, workTree }) => {
      const [from, to] = [legs, recording.progress.legs].map((each) => each.find(({ id }) => id === leg)?.tree);
      return from && to && from !== to ? [{ workTree, from, to }] : [];
    });
    return { recorded: outcomeOf(run, taken), spans };
  });
}

/** The reason with which to abort an interim checkpoint when the end checkpoint is due. */
export const SUPERSEDED = new Error('The end checkpoint is due.');

export function sendHeartbeat(run: Run, options: RecordingOptions): Promise<void> {
  return Recording.during(run, options, (recording) =>
    recording.append(() => (recording.isOpen ? [heartbeat(recording)] : [])),
  );
}

/** How many turns to give to heartbeats after a checkpoint that was large or slow. A growing file is stored anew each time. */
export async function turnsToSkip(run: Run, spans: Span[], seconds: number, every: number): Promise<number> {
  let bytes = 0;
  for (const span of spans) bytes += await changedBytes(run, span);
  return Math.min(MOST_TURNS_SKIPPED, Math.floor(Math.max(bytes / BYTES_PER_TURN, seconds / every)));
}
