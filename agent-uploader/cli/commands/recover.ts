import { recoverTasks } from '../../lifecycle/tasks.ts';
import { currentRunId } from '../../state/current-run.ts';
import { requireRun } from '../../state/run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';
import { reportRecorded } from '../recorded.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';

export default defineCommand({
  summary: 'End every open task of the run, except one whose exec is still alive.',
  settings: CHECKPOINT_SETTINGS,
  flags: JSON_FLAG,
  examples: ['rundiff recover --run fix-123'],
  async run({ flags, settings, out }) {
    const run = requireRun(settings, currentRunId(settings));
    const recorded = await recoverTasks(run, { onNotice: (message) => out.notice(message) });
    const calls = new Set([...recorded.checkpoints, ...recorded.gaps].flatMap(({ call_id }) => call_id ?? []));
    if (!flags.json) out.line(calls.size > 0 ? `Ended: ${[...calls].join(', ')}` : 'No task was cut short.');
    return reportRecorded(recorded, out, flags.json);
  },
});
