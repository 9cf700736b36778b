// The package's main entry. Whatever is exported here must keep working for ever.
export { type ErrorKind, RundiffError } from '../shared/errors.ts';
export type { DeliveryProgress } from './delivery/progress.ts';
export type { PruneOptions, PruneResult } from './delivery/prune.ts';
export type { FolderResult, PushResult } from './delivery/push.ts';
export type { RunStatus as DeliveryStatus } from './delivery/status.ts';
export { type PushOptions, prune, push, pushFromDir, pushToDir, status } from './library/deliver.ts';
export type { RundiffOptions } from './library/options.ts';
export { agentEnvironment, checkpoint, end, endTask, recover, start, startTask, task, warm } from './library/record.ts';
export type { EndOptions } from './lifecycle/generations.ts';
export type { StartOptions } from './lifecycle/opening.ts';
export type { Recorded } from './lifecycle/outcome.ts';
export type { RecordingOptions } from './lifecycle/recording.ts';
export type { TaskEndOptions, TaskStartOptions } from './lifecycle/tasks.ts';
export type { Warmed } from './lifecycle/warm.ts';
