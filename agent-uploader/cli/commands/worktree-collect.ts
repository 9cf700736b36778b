import { collectWorktree, mergeWorktree } from '../../act/worktree.ts';
import { CONSENT_FLAGS, consentFrom, PARTIAL_FLAG, reportAct, reportLeft } from '../acting.ts';
import { defineCommand } from '../command.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';

export default defineCommand({
  summary: "Print a worktree's change as a binary patch, or bring it into this tree.",
  description: 'The change is all that was done there since `worktree add`, committed or not. The patch is not masked.',
  args: ['NAME'],
  settings: CHECKPOINT_SETTINGS,
  flags: {
    apply: { help: 'Bring the change into this tree, three-way, instead of printing it.' },
    ...PARTIAL_FLAG,
    ...CONSENT_FLAGS,
  },
  examples: ['rundiff worktree collect docs > docs.patch', 'rundiff worktree collect docs --apply'],
  async run({ args: [name = ''], flags, settings, out }) {
    if (flags.apply) {
      const options = { partial: flags.partial, ...consentFrom(flags, out) };
      return reportAct(await mergeWorktree(settings, name, options), flags, out);
    }
    const { patch, left } = await collectWorktree(settings, name);
    if (flags.json) out.json({ patch_base64: patch.toString('base64'), left });
    else if (out.stdout.isTTY) out.line(patch.toString().trimEnd());
    else out.raw(patch);
    if (patch.length === 0 && left.length === 0) out.notice(`Nothing has changed in worktree ${name}.`);
    return reportLeft(left, out);
  },
});
