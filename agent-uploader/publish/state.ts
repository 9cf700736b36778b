import { join } from 'node:path';
import { checkFormat, FORMAT } from '../../shared/format/version.ts';
import type { GitPath } from '../../shared/git/path.ts';
import type { AgentId, ObjectId } from '../../shared/ids.ts';
import type { OmissionReason } from '../../shared/omissions.ts';
import type { LocalCheckpoint } from '../journal/events.ts';
import { JOURNAL_START, type JournalCursor } from '../journal/journal.ts';
import type { LineNumbers } from '../secrets/denied-file.ts';
import { writeAtomically } from '../state/durable.ts';
import { readJson } from '../state/files.ts';
import type { Run } from '../state/run.ts';
import type { StandIns } from './stand-ins.ts';

export type Source = NonNullable<LocalCheckpoint['source']>;

/** A file that is not published as it is on disk, or that no shared base may hold. */
export interface AlteredFile {
  path: GitPath;
  raw: ObjectId;
  /** Its name or content holds a marker for a value. */
  masked: boolean;
  reason: 'denied' | 'unavailable' | null;
  /** The version of a deny-listed file that this one was renamed or copied from. */
  copyOf?: ObjectId | undefined;
}

/** Where the lines of one version of a deny-listed file come from. */
export interface DeniedVersion {
  /** Names its table in `lineNumbers`. */
  table: string;
  committed: ObjectId | null;
}

export interface PublishedTip {
  rawTree: ObjectId;
  tree: ObjectId;
  commit: ObjectId;
}

/** One leg, as of its latest published checkpoint. Paths are published ones. */
export interface LegState {
  /** As in the journal. */
  id: string;
  repository: string;
  remote: string | null;
  source: Source;
  /** HEAD's tree when the run began. */
  headTree: ObjectId | null;
  /** The first checkpoint: its event's number, and the paths that its base leaves out. */
  first: { event: number; tree: ObjectId; commit: ObjectId; unshared: GitPath[] } | null;
  tip: PublishedTip | null;
  altered: AlteredFile[];
  /** What capture itself left out. */
  omitted: [GitPath, OmissionReason][];
  /** Blobs that a base must not hold. */
  withheld: ObjectId[];
  denied: Record<ObjectId, DeniedVersion>;
  lineNumbers: Record<string, LineNumbers>;
  standIns?: StandIns;
  /** Set once the clone no longer has the leg's objects. `awaited` is a tree whose return would mend that. */
  lost: { awaited: ObjectId | null } | null;
}

/** Writing this is what publishes an event: the outbox's items count only up to `cursor`. It never leaves the machine. */
export interface PublishState {
  format: typeof FORMAT;
  revision: number;
  cursor: JournalCursor;
  agent: AgentId;
  legs: LegState[];
  /** Everything published is free of the vault's first `learnt` values. */
  learnt: number;
}

const stateFile = (run: Run): string => join(run.deliveryDir, 'publisher.json');

export function readPublishState(run: Run): PublishState {
  const state = readJson<PublishState>(stateFile(run));
  if (state) checkFormat(`The outbox of run ${run.id}`, state);
  return (
    state ?? {
      format: FORMAT,
      revision: 0,
      cursor: JOURNAL_START,
      agent: run.agent,
      legs: [],
      learnt: 0,
    }
  );
}

export function writePublishState(run: Run, state: PublishState): void {
  writeAtomically(stateFile(run), JSON.stringify(state));
}

export function newLeg(event: Pick<LocalCheckpoint, 'leg' | 'repository' | 'remote'>, source: Source): LegState {
  return {
    id: event.leg,
    repository: event.repository,
    remote: event.remote,
    source,
    headTree: null,
    first: null,
    tip: null,
    altered: [],
    omitted: [],
    withheld: [],
    denied: {},
    lineNumbers: {},
    lost: null,
  };
}

export const publishedLegId = (leg: Pick<LegState, 'id'>, revision: number): string => `${leg.id}-${revision}`;
