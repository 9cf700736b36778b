import { redo } from '../../act/undo.ts';
import { currentRunId } from '../../state/current-run.ts';
import { requireRun } from '../../state/run.ts';
import { CONSENT_FLAGS, consentFrom, reportAct } from '../acting.ts';
import { defineCommand } from '../command.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';

export default defineCommand({
  summary: 'Reverse the latest undo.',
  description: 'A file that has changed since the undo is named and left, and the exit code is 1.',
  settings: CHECKPOINT_SETTINGS,
  flags: {
    force: { help: 'Also take files that changed since. After a partial redo, it finishes that.' },
    ...CONSENT_FLAGS,
  },
  examples: ['rundiff redo --yes'],
  async run({ flags, settings, out }) {
    const options = { force: flags.force, ...consentFrom(flags, out) };
    return reportAct(await redo(requireRun(settings, currentRunId(settings)), options), flags, out, 'redo');
  },
});
