import { parseRunId } from '../../../shared/ids.ts';
import { holdRun } from '../../audit/administer.ts';
import { defineCommand, JSON_FLAG, SERVICE_SETTINGS } from '../command.ts';
import { printProtection } from '../present/protection.ts';

export default defineCommand({
  summary: 'Place a legal hold on a run, or lift it.',
  description: `Nothing of a held run can be deleted, whatever the retention period. It needs the audit scope.`,
  args: ['RUN'],
  settings: SERVICE_SETTINGS,
  flags: {
    reason: { value: 'TEXT', help: "Why. It is kept in the run's signed log." },
    release: { help: 'Lift the hold.' },
    ...JSON_FLAG,
  },
  examples: ["rundiff hold fix-login-1 --reason 'Case 2026-114'", 'rundiff hold fix-login-1 --release'],
  async run({ args, flags, settings, out }) {
    const run = parseRunId(args[0] ?? '');
    const protection = await holdRun(settings, run, flags);
    if (flags.json) out.json(protection);
    else printProtection(out, run, protection);
  },
});
