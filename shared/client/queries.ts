import type { FileFlag, RunStatus } from '../review/vocabulary.ts';

export type Paging = { limit?: number; cursor?: string | null };

export type RunFilter = {
  agent?: string;
  remote?: string;
  branch?: string;
  status?: RunStatus;
  /** `KEY=VALUE`. A run must have all that are given. */
  label?: string | readonly string[];
  since?: string;
  until?: string;
  updated_since?: string;
};

/** Each is a checkpoint's id, `start` or `end`. */
export type Span = { from?: string; to?: string };

/** Pass both fields as a file record gives them: `path_base64` wins. */
export type FileName = { path?: string; path_base64?: string };

export type DiffOptions = FileName & { context?: number; ignore_whitespace?: boolean; cursor?: string | null };

/** A repository's diff between two checkpoints, or a task's. */
export type DiffTarget = (Span & { repository: string }) | { task: string; repository?: string };

export type FileFilter = Span & { flag?: FileFlag };
