import type { StartOptions } from '../lifecycle/opening.ts';
import { type Invocation, SERVICE_SETTINGS } from './command.ts';
import { PROMPT_FLAGS, textFlag } from './text-flags.ts';

/** For any command that takes a checkpoint. */
export const CHECKPOINT_SETTINGS = [
  'runId',
  ...SERVICE_SETTINGS,
  'repos',
  'secretEnv',
  'notSecret',
  'secretsFile',
  'maxFileBytes',
] as const;

/** For one that may open a generation. */
export const OPENING_SETTINGS = [...CHECKPOINT_SETTINGS, 'agentId', 'labels', 'deny', 'generated'] as const;

export const START_FLAGS = {
  scope: { value: 'GLOB', multiple: true, help: 'Paths that the agent may change.' },
  'host-lane': { value: 'GLOB', multiple: true, help: 'Paths that belong to the host, not the agent.' },
  'repo-name': { value: 'NAME', help: "The repository's name. Default: its folder's." },
  branch: { value: 'NAME', help: 'The branch to record, as for a detached HEAD. Default: the one checked out.' },
  ...PROMPT_FLAGS,
} as const;

export async function startOptions(flags: Invocation<typeof START_FLAGS>['flags']): Promise<StartOptions> {
  const { scope, 'host-lane': hostLanes, 'repo-name': repoName, branch } = flags;
  return { scope, hostLanes, repoName, branch, prompt: await textFlag(flags, 'prompt') };
}
