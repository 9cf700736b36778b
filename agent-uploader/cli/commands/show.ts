import { readRun } from '../../read/runs.ts';
import { defineCommand, SERVICE_SETTINGS } from '../command.ts';
import { paged } from '../pager.ts';
import { printRun } from '../present/run.ts';
import { READING_FLAGS, readOptions } from '../reading-flags.ts';

export default defineCommand({
  summary: 'Show what a run changed, its tasks, and what deserves a look.',
  description: 'RUN defaults to the one last started in this folder.',
  args: ['[RUN]'],
  settings: ['runId', ...SERVICE_SETTINGS],
  flags: { checkpoints: { help: 'Also list every checkpoint.' }, ...READING_FLAGS },
  examples: ['rundiff show', 'rundiff show fix-login-1 --json'],
  async run({ args, flags, settings, out }) {
    const run = await readRun(settings, args[0], { checkpoints: flags.checkpoints, ...readOptions(flags, out) });
    if (flags.json) out.json(run);
    else await paged(settings.env, flags, (page) => printRun(page, run));
  },
});
