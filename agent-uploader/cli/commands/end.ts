import { endGeneration } from '../../lifecycle/generations.ts';
import { currentRunId } from '../../state/current-run.ts';
import { requireRun } from '../../state/run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';
import { reportRecorded } from '../recorded.ts';
import { CHECKPOINT_SETTINGS } from '../recording-flags.ts';
import { EXIT_CODE_FLAG, exitCodeFlag, REPLY_FLAGS, textFlag } from '../text-flags.ts';

export default defineCommand({
  summary: "End the generation. Each repository's checkpoint becomes the run's end.",
  description: 'It uploads in the background. Before the machine goes, wait for that with `rundiff push`.',
  settings: CHECKPOINT_SETTINGS,
  flags: {
    claim: {
      value: 'PATH',
      multiple: true,
      help: "A path that the agent says it changed, from the repository's root.",
    },
    ...EXIT_CODE_FLAG,
    ...REPLY_FLAGS,
    ...JSON_FLAG,
  },
  examples: ['rundiff end --claim src/stats.py --reply-file reply.txt'],
  async run({ flags, settings, out }) {
    const recorded = await endGeneration(requireRun(settings, currentRunId(settings)), {
      claims: flags.claim.length > 0 ? flags.claim : undefined,
      exitCode: exitCodeFlag(flags),
      reply: await textFlag(flags, 'reply'),
      onNotice: (message) => out.notice(message),
    });
    return reportRecorded(recorded, out, flags.json);
  },
});
