import { existsSync } from 'node:fs';
import { hasEventsAfter, readJournal } from '../journal/journal.ts';
import { withLock } from '../state/lock.ts';
import { lockPath, type Run } from '../state/run.ts';
import { publishedHoldsLateValue } from './late-values.ts';
import { maskId } from './mask-event.ts';
import { type OpenClone, withClones } from './objects.ts';
import { ContentArrived } from './published-tree.ts';
import { extendRevision, startNextRevision } from './revision.ts';
import { Scanner, type Watch } from './scan.ts';
import { type PublishState, readPublishState } from './state.ts';
import { countValues, requireValues } from './values.ts';

function isBehind(run: Run, state: PublishState): boolean {
  return hasEventsAfter(run, state.cursor) || countValues(run) > state.learnt;
}

/** Whether a clone that was gone, such as one on a volume that was not mounted, is back. */
async function lostLegIsBack(run: Run, state: PublishState): Promise<boolean> {
  return withClones(run, async (open) => {
    for (const { lost, source } of state.legs) {
      if (lost?.awaited && existsSync(source.commonDir) && (await open(source.commonDir).has(lost.awaited)))
        return true;
    }
    return false;
  });
}

async function catchUp(run: Run, state: PublishState, open: OpenClone, watch: Watch): Promise<void> {
  // Values enter the vault before their event enters the journal, so this order misses none.
  const end = readJournal(run, state.cursor).cursor.count;
  const secrets = requireValues(run);
  if (await publishedHoldsLateValue(run, state, secrets, open, watch)) startNextRevision(run, state);
  const scanner = new Scanner(secrets, watch);
  state.learnt = secrets.length;
  state.agent = maskId(run.agent, scanner.masker.text);
  try {
    await extendRevision(run, state, end, open, { home: run.settings.home, scanner });
  } catch (error) {
    if (!(error instanceof ContentArrived)) throw error;
    startNextRevision(run, state);
  }
}

/** Brings the outbox up to the journal and the vault. It is safe to repeat, and to call from many processes at once. */
export async function publish(run: Run, watch: Watch = {}): Promise<PublishState> {
  const seen = readPublishState(run);
  if (!isBehind(run, seen) && !(await lostLegIsBack(run, seen))) return seen;
  const underLock = async (): Promise<PublishState> => {
    const state = readPublishState(run);
    if (await lostLegIsBack(run, state)) startNextRevision(run, state);
    // Only new values make another round: an agent that never pauses must not keep its first steps from being sent.
    for (let behind = isBehind(run, state); behind; ) {
      await withClones(run, (open) => catchUp(run, state, open, watch));
      behind = countValues(run) > state.learnt || (state.cursor.count === 0 && isBehind(run, state));
    }
    return state;
  };
  return withLock(lockPath(run, 'publish'), underLock, { signal: watch.signal, timeoutMs: Number.POSITIVE_INFINITY });
}
