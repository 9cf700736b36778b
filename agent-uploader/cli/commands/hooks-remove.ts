import { removeGitHooks } from '../../hooks/install-git.ts';
import { removeHarness } from '../../hooks/install-harness.ts';
import { defineCommand } from '../command.ts';
import { HOOK_FLAGS, HOOK_TARGETS, hookTarget, reportHookChanges } from '../hook-target.ts';

export default defineCommand({
  summary: 'Take out what `hooks install` put in, and nothing else.',
  description: `TARGET is one of: ${HOOK_TARGETS}.`,
  args: ['TARGET'],
  flags: HOOK_FLAGS,
  examples: ['rundiff hooks remove claude-code'],
  async run(invocation) {
    const target = await hookTarget(invocation);
    const changes =
      target.name === 'git' ? removeGitHooks(target.folder.path) : [removeHarness(target.name, target.file)];
    reportHookChanges(changes, invocation.flags.json, invocation.out);
  },
});
