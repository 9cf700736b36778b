import { hasCode } from '../../shared/errors.ts';
import type { JournalEvent, LocalCheckpoint } from '../journal/events.ts';
import { JOURNAL_START, readJournal } from '../journal/journal.ts';
import { Outbox, type OutboxItem } from '../outbox/outbox.ts';
import { damagedState } from '../state/files.ts';
import type { Run } from '../state/run.ts';
import { treeBeforeRun } from './before-run.ts';
import { publishCheckpoint } from './checkpoint.ts';
import { maskEvent } from './mask-event.ts';
import type { OpenClone } from './objects.ts';
import type { TreeTools } from './published-tree.ts';
import { newLeg, type PublishState, writePublishState } from './state.ts';

/** A kill costs about this much work, beside the event that was under way. */
const SAVE_EVERY_MS = 1000;

/** Drops all that is published, so that the whole journal is published again. */
export function startNextRevision(run: Run, state: PublishState): void {
  Object.assign(state, { revision: state.revision + 1, cursor: JOURNAL_START, legs: [] });
  writePublishState(run, state);
  new Outbox(run, state.revision).dropOtherRevisions();
}

function gapFor({ at, generation, repository, kind, call_id }: LocalCheckpoint): OutboxItem {
  const reason = 'The checkpoint was taken, but its objects were gone from the clone before it could be uploaded.';
  return { event: { type: 'gap', at, generation, repository, kind, call_id, reason } };
}

/** Publishes the journal from the state's cursor up to event `end`. After a failure, `state` must be read again. */
export async function extendRevision(
  run: Run,
  state: PublishState,
  end: number,
  open: OpenClone,
  tools: TreeTools,
): Promise<void> {
  const outbox = new Outbox(run, state.revision);
  outbox.prepare();

  async function itemFor(event: JournalEvent, number: number): Promise<OutboxItem> {
    if (event.type !== 'checkpoint') return { event };
    const known = state.legs.find(({ id }) => id === event.leg) ?? (event.source && newLeg(event, event.source));
    if (!known) throw damagedState(`Line ${number + 1} of ${run.journalFile}`);
    if (!state.legs.includes(known)) state.legs.push(known);
    if (known.lost) return gapFor(event);
    const objects = open(known.source.commonDir);
    try {
      if (!known.tip) known.headTree = await treeBeforeRun(objects, event.head_sha, run.id);
      return await publishCheckpoint(event, { number, leg: known, objects, outbox }, tools);
    } catch (error) {
      // One repository that has gone must not hold up the others.
      if (!hasCode(error, 'missing_object')) throw error;
      known.lost = { awaited: (await objects.has(event.tree)) ? null : event.tree };
      return gapFor(event);
    }
  }

  const { events } = readJournal(run, state.cursor);
  let savedAt = performance.now();
  for (const event of events.slice(0, end - state.cursor.count)) {
    tools.scanner.watch.signal?.throwIfAborted();
    const { count, offset } = state.cursor;
    const masked = maskEvent(event, tools.scanner.masker.text);
    outbox.write(count, await itemFor(masked, count));
    // The journal holds each event as JSON.stringify wrote it, on a line of its own.
    state.cursor = { count: count + 1, offset: offset + Buffer.byteLength(JSON.stringify(event)) + 1 };
    if (performance.now() - savedAt > SAVE_EVERY_MS) {
      writePublishState(run, state);
      savedAt = performance.now();
    }
  }
  writePublishState(run, state);
}
