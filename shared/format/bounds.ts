/** The manifest's limits. An event over one of them could never be delivered, nor any event after it. */
export const MOST = {
  prose: 16_384,
  path: 16_384,
  reason: 2048,
  branch: 1024,
  remote: 512,
  repositoryName: 255,
  labelKey: 128,
  labelValue: 1024,
  glob: 1024,
  globs: 200,
  labels: 50,
  command: 4096,
  commits: 1000,
  events: 500,
} as const;
