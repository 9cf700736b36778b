import { rebuild } from '../../act/apply/rebuild.ts';
import { restore } from '../../act/restore.ts';
import { usageError } from '../../settings/usage-error.ts';
import { currentRunId } from '../../state/current-run.ts';
import { CONSENT_FLAGS, consentFrom, fromSource, reportAct, SOURCE_FLAGS } from '../acting.ts';
import { defineCommand } from '../command.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';

export default defineCommand({
  summary: 'Bring back the whole tree, or some files, as they were at a checkpoint.',
  description: `CHECKPOINT is start, end, TASK/start, TASK/end, or an id from \`rundiff checkpoints\`. PATHs are files or folders from
the repository's root, never globs. Ignored files, HEAD and the index stay. With --into, the run's whole tree is rebuilt
in another folder, from the service where a URL is set, and CHECKPOINT is the latest unless given.`,
  args: ['[CHECKPOINT]', '[PATH...]'],
  settings: CHECKPOINT_SETTINGS,
  flags: {
    into: { value: 'DIR', help: 'Rebuild the tree in this new or empty folder.' },
    ...SOURCE_FLAGS,
    ...CONSENT_FLAGS,
  },
  examples: ['rundiff restore c2/start src/app.ts', 'rundiff restore --run fix-123 --into /tmp/fix-123'],
  async run({ args: [checkpoint, ...paths], flags, settings, out }) {
    const { into, repository } = flags;
    if (into !== undefined) {
      if (paths.length > 0) throw usageError('--into rebuilds the whole tree, and takes no PATH.');
      return fromSource(flags, out, (options) =>
        rebuild(settings, currentRunId(settings), into, { checkpoint, ...options }),
      );
    }
    if (checkpoint === undefined) throw usageError('Name a CHECKPOINT, or a folder with --into.');
    if (repository !== undefined) throw usageError('--repository goes with --into. Without it, run in the repository.');
    return reportAct(await restore(settings, checkpoint, { paths, ...consentFrom(flags, out) }), flags, out);
  },
});
