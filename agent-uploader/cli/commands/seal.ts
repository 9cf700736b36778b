import { parseRunId } from '../../../shared/ids.ts';
import { sealRun } from '../../audit/administer.ts';
import { defineCommand, JSON_FLAG, SERVICE_SETTINGS } from '../command.ts';
import { printProtection } from '../present/protection.ts';

export default defineCommand({
  summary: 'Close a run to new checkpoints, for good.',
  description: `Reviews, holds and the whole trees of recorded checkpoints are still accepted. It needs the audit scope.`,
  args: ['RUN'],
  settings: SERVICE_SETTINGS,
  flags: JSON_FLAG,
  examples: ['rundiff seal fix-login-1'],
  async run({ args, flags, settings, out }) {
    const run = parseRunId(args[0] ?? '');
    const protection = await sealRun(settings, run);
    if (flags.json) out.json(protection);
    else printProtection(out, run, protection);
  },
});
