import type { CheckpointKind } from '../../shared/format/manifest.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { Run } from '../state/run.ts';
import { GONE } from './round.ts';

/** What one operation recorded. */
export interface Recorded {
  run_id: string;
  checkpoints: { id: string; repository: string; kind: CheckpointKind; call_id: string | null; sha: string }[];
  /** Checkpoints that could not be taken. `removed` marks those of a repository that is no longer there. */
  gaps: { repository: string; kind: CheckpointKind; call_id: string | null; reason: string; removed: boolean }[];
}

export function outcomeOf(run: Run, events: readonly JournalEvent[]): Recorded {
  const outcome: Recorded = { run_id: run.id, checkpoints: [], gaps: [] };
  for (const event of events) {
    if (event.type !== 'checkpoint' && event.type !== 'gap') continue;
    const { repository, kind, call_id } = event;
    if (event.type === 'gap')
      outcome.gaps.push({ repository, kind, call_id, reason: event.reason, removed: event.reason === GONE });
    else outcome.checkpoints.push({ id: event.id, repository, kind, call_id, sha: event.sha });
  }
  return outcome;
}
