import { dirname } from 'node:path';
import { installGitHooks } from '../../hooks/install-git.ts';
import { installHarness } from '../../hooks/install-harness.ts';
import { defineCommand } from '../command.ts';
import { HOOK_FLAGS, HOOK_TARGETS, hookTarget, reportHookChanges } from '../hook-target.ts';

export default defineCommand({
  summary: "Record a harness's turns as tasks, or give git's commits the run's trailers.",
  description: `TARGET is one of: ${HOOK_TARGETS}. Your other hooks stay as they are, and it is safe to repeat. A
harness's hooks remember the config file and the RUNDIFF_HOME that are set now.`,
  args: ['TARGET'],
  settings: [],
  flags: HOOK_FLAGS,
  examples: ['rundiff hooks install claude-code', 'rundiff hooks install git --template ~/.git-template'],
  async run(invocation) {
    const { flags, settings, out } = invocation;
    const target = await hookTarget(invocation);
    if (target.name !== 'git')
      return reportHookChanges([installHarness(target.name, settings, target.file)], flags.json, out);
    const { path, inWorkingTree } = target.folder;
    reportHookChanges(installGitHooks(path), flags.json, out);
    if (flags.template) out.notice(`New clones get the hooks once git's init.templateDir is ${dirname(path)}.`);
    if (inWorkingTree) out.notice('core.hooksPath is in the working tree, so `git status` may show these files.');
  },
});
