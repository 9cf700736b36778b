/** Why a path is left as it is. */
export type LeftReason =
  'changed' | 'not_kept' | 'masked' | 'ignored' | 'submodule' | 'blocked' | 'no_access' | 'unsafe_path' | 'conflict';

/** What a command is about to do. Paths are masked. */
export interface Preview {
  /** One line, such as `Undo task c2`. */
  summary: string;
  changes: { repository: string; path: string; action: 'create' | 'overwrite' | 'delete' }[];
  left: { repository: string; path: string; reason: LeftReason }[];
  /** What else to know before agreeing. */
  warnings: string[];
}

/** Nothing changes without `yes`, or a `confirm` that agrees. */
export interface Consent<Shown = Preview> {
  yes?: boolean | undefined;
  confirm?: ((preview: Shown) => boolean | Promise<boolean>) | undefined;
  /** Only preview. */
  dryRun?: boolean | undefined;
}

export interface ActOptions extends Consent {
  onNotice?: ((message: string) => void) | undefined;
}

export interface ActResult extends Preview {
  /** Anything but `done` changed nothing. `refused` is for conflicts and gaps, which `left` and `warnings` describe. */
  outcome: 'done' | 'previewed' | 'declined' | 'refused';
  /** `restore` takes the command back, given this. Null where no file changed. */
  safety_checkpoint: string | null;
  /** What happened, in a few lines for a person or a model. */
  note: string;
}
