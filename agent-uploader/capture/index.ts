export { captureTree, warmTree } from './capture.ts';
export { type CheckpointCommit, commitCheckpoint } from './checkpoint.ts';
export {
  type Discovery,
  enclosingClone,
  findWorkTree,
  findWorkTreesUnder,
  nestedWorkTree,
  withNested,
} from './discover.ts';
export { commitsBetween, type NewCommit } from './history.ts';
export { DEFAULT_GENERATED } from './names.ts';
export { deleteRefs, listRefs } from './refs.ts';
export { hasStandIn, MAX_STAND_IN_BYTES, type StandInReason, standInReason } from './stand-in.ts';
export { startingPoint } from './starting-point.ts';
export type { CaptureOptions, NestedRepository, Snapshot, WorkTree } from './types.ts';
