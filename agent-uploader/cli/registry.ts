import type { Command } from './command.ts';

export interface CommandEntry {
  /** Its heading in the help. Null for a command that only rundiff itself starts. */
  group: 'Record' | 'Deliver' | 'Review' | 'Act on a review' | 'Audit' | 'Set up' | null;
  load(): Promise<{ default: Command }>;
}

export type CommandTable = Record<string, CommandEntry>;

/** Each is loaded only when it is used, so that a checkpoint pays for no other command. */
export const COMMANDS: CommandTable = {
  run: { group: 'Record', load: () => import('./commands/run.ts') },
  start: { group: 'Record', load: () => import('./commands/start.ts') },
  end: { group: 'Record', load: () => import('./commands/end.ts') },
  'task start': { group: 'Record', load: () => import('./commands/task-start.ts') },
  'task end': { group: 'Record', load: () => import('./commands/task-end.ts') },
  exec: { group: 'Record', load: () => import('./commands/exec.ts') },
  recover: { group: 'Record', load: () => import('./commands/recover.ts') },
  warm: { group: 'Record', load: () => import('./commands/warm.ts') },
  push: { group: 'Deliver', load: () => import('./commands/push.ts') },
  status: { group: 'Deliver', load: () => import('./commands/status.ts') },
  prune: { group: 'Deliver', load: () => import('./commands/prune.ts') },
  checkpoints: { group: 'Act on a review', load: () => import('./commands/checkpoints.ts') },
  undo: { group: 'Act on a review', load: () => import('./commands/undo.ts') },
  redo: { group: 'Act on a review', load: () => import('./commands/redo.ts') },
  restore: { group: 'Act on a review', load: () => import('./commands/restore.ts') },
  discard: { group: 'Act on a review', load: () => import('./commands/discard.ts') },
  runs: { group: 'Review', load: () => import('./commands/runs.ts') },
  show: { group: 'Review', load: () => import('./commands/show.ts') },
  diff: { group: 'Review', load: () => import('./commands/diff.ts') },
  review: { group: 'Review', load: () => import('./commands/review.ts') },
  match: { group: 'Review', load: () => import('./commands/match.ts') },
  apply: { group: 'Act on a review', load: () => import('./commands/apply.ts') },
  commit: { group: 'Act on a review', load: () => import('./commands/commit.ts') },
  test: { group: 'Act on a review', load: () => import('./commands/test.ts') },
  'worktree add': { group: 'Act on a review', load: () => import('./commands/worktree-add.ts') },
  'worktree collect': { group: 'Act on a review', load: () => import('./commands/worktree-collect.ts') },
  'worktree remove': { group: 'Act on a review', load: () => import('./commands/worktree-remove.ts') },
  seal: { group: 'Audit', load: () => import('./commands/seal.ts') },
  export: { group: 'Audit', load: () => import('./commands/export.ts') },
  verify: { group: 'Audit', load: () => import('./commands/verify.ts') },
  hold: { group: 'Audit', load: () => import('./commands/hold.ts') },
  access: { group: 'Audit', load: () => import('./commands/access.ts') },
  sweep: { group: 'Audit', load: () => import('./commands/sweep.ts') },
  reindex: { group: 'Audit', load: () => import('./commands/reindex.ts') },
  worker: { group: null, load: () => import('./commands/worker.ts') },
  doctor: { group: 'Set up', load: () => import('./commands/doctor.ts') },
  'hooks install': { group: 'Set up', load: () => import('./commands/hooks-install.ts') },
  'hooks remove': { group: 'Set up', load: () => import('./commands/hooks-remove.ts') },
  'hooks receive': { group: null, load: () => import('./commands/hooks-receive.ts') },
  'token create': { group: 'Set up', load: () => import('./commands/token-create.ts') },
  'token list': { group: 'Set up', load: () => import('./commands/token-list.ts') },
  'token revoke': { group: 'Set up', load: () => import('./commands/token-revoke.ts') },
  secret: { group: 'Set up', load: () => import('./commands/secret.ts') },
};
