import { parseCallId } from '../../../shared/ids.ts';
import { endTask } from '../../lifecycle/tasks.ts';
import { currentRunId } from '../../state/current-run.ts';
import { requireRun } from '../../state/run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';
import { reportChanges, reportRecorded } from '../recorded.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';
import { EXIT_CODE_FLAG, exitCodeFlag, REPLY_FLAGS, textFlag } from '../text-flags.ts';

export default defineCommand({
  summary: 'End a task, and say in one line what it changed.',
  args: ['ID'],
  settings: CHECKPOINT_SETTINGS,
  flags: { ...EXIT_CODE_FLAG, ...REPLY_FLAGS, ...JSON_FLAG },
  examples: ['rundiff task end turn-1'],
  async run({ args: [given = ''], flags, settings, out }) {
    const call = parseCallId(given);
    const run = requireRun(settings, currentRunId(settings));
    const { recorded, spans } = await endTask(run, call, {
      exitCode: exitCodeFlag(flags),
      reply: await textFlag(flags, 'reply'),
      onNotice: (message) => out.notice(message),
    });
    await reportChanges(run, spans, out);
    return reportRecorded(recorded, out, flags.json);
  },
});
