import { startGeneration } from '../../lifecycle/generations.ts';
import { newRunId } from '../../state/current-run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';
import { reportRecorded } from '../recorded.ts';
import { OPENING_SETTINGS, START_FLAGS, startOptions } from '../recording-flags.ts';

export default defineCommand({
  summary: 'Begin a generation, with a checkpoint of each repository.',
  description: `With no run id it makes one up and prints it, and later commands in this folder find it. It returns once
the checkpoint is safe on the local disk, and uploads in the background.`,
  settings: OPENING_SETTINGS,
  flags: { ...START_FLAGS, ...JSON_FLAG },
  examples: ["rundiff start --run fix-123 --scope 'src/**'"],
  async run({ flags, settings, out }) {
    const id = settings.runId ?? newRunId();
    const options = { ...(await startOptions(flags)), onNotice: (message: string) => out.notice(message) };
    const recorded = await startGeneration(settings, id, options);
    if (!settings.runId && !flags.json) out.line(id);
    return reportRecorded(recorded, out, flags.json);
  },
});
