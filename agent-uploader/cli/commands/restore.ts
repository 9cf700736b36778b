import { restore } from '../../act/restore.ts';
import { CONSENT_FLAGS, consentFrom, reportAct } from '../acting.ts';
import { defineCommand, usageError } from '../command.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';

export default defineCommand({
  summary: 'Bring back the whole tree, or some files, as they were at a checkpoint.',
  description: `CHECKPOINT is start, end, TASK/start, TASK/end, or an id from \`rundiff checkpoints\`. PATHs are files or folders from
the repository's root, never globs. Ignored files, HEAD and the index stay.`,
  args: ['[CHECKPOINT]', '[PATH...]'],
  settings: CHECKPOINT_SETTINGS,
  flags: CONSENT_FLAGS,
  examples: ['rundiff restore c2/start src/app.ts'],
  async run({ args: [checkpoint, ...paths], flags, settings, out }) {
    if (checkpoint === undefined) throw usageError('CHECKPOINT is missing.');
    return reportAct(await restore(settings, checkpoint, { paths, ...consentFrom(flags, out) }), flags, out);
  },
});
