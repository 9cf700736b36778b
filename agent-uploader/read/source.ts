import type { ChangedFile } from '../../shared/api/changes.ts';
import type { Run, RunSummary } from '../../shared/api/runs.ts';
import type { Checkpoint, Task } from '../../shared/api/timeline.ts';
import type { Filter } from '../../shared/review/run-filter.ts';

/** Two checkpoints of one repository, by their ids. */
export interface Stretch {
  repository: string;
  from: string;
  to: string;
  /** The task that they are the ends of, if they are. */
  task?: string;
}

export interface PatchStyle {
  /** Only this file or folder, from the repository's root. */
  path?: string | undefined;
  /** Unchanged lines around each change. Default: 3. */
  context?: number | undefined;
  /** As `git diff -w`. It changes the patch, not the counts. */
  ignoreWhitespace?: boolean | undefined;
}

/** One repository's change. Nothing is read until it is asked for. */
export interface Change {
  repository: string;
  from: string;
  to: string;
  files(): Promise<ChangedFile[]>;
  /** Whole and redacted, in pieces. */
  patch(): AsyncIterable<Uint8Array>;
}

/** Where runs are read from: the service, or this machine's checkpoints. Both give the API's records. */
export interface Source {
  runs(filter: Filter, limit: number): Promise<RunSummary[]>;
  run(id: string): Promise<Run>;
  tasks(id: string): Promise<Task[]>;
  checkpoints(id: string): Promise<Checkpoint[]>;
  change(id: string, stretch: Stretch, style: PatchStyle): Change;
  close(): void;
}

/** Takes what a reader should know beside the result, one sentence at a time. */
export type Notify = (notice: string) => void;
