import { parseCallId } from '../../../shared/ids.ts';
import { startTask } from '../../lifecycle/tasks.ts';
import { findCurrentRunId, newRunId } from '../../state/current-run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';
import { reportRecorded } from '../recorded.ts';
import { OPENING_SETTINGS } from '../recording-flags.ts';
import { PROMPT_FLAGS, textFlag } from '../text-flags.ts';

export default defineCommand({
  summary: 'Begin a task, in the repository that the command runs in.',
  description: 'Outside any repository it covers all that the generation has. If no generation is open, it opens one.',
  args: ['ID'],
  settings: OPENING_SETTINGS,
  flags: { ...PROMPT_FLAGS, ...JSON_FLAG },
  examples: ["rundiff task start turn-1 --prompt 'Fix the median'"],
  async run({ args: [call = ''], flags, settings, out }) {
    const current = findCurrentRunId(settings);
    const options = { prompt: await textFlag(flags, 'prompt'), onNotice: (message: string) => out.notice(message) };
    const { recorded, lock } = await startTask(settings, current ?? newRunId(), parseCallId(call), options);
    lock.release();
    if (!current) out.notice(`This is run ${recorded.run_id}.`);
    return reportRecorded(recorded, out, flags.json);
  },
});
