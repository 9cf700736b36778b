import { sweepService } from '../../audit/administer.ts';
import { defineCommand, EXIT, JSON_FLAG, SERVICE_SETTINGS } from '../command.ts';

export default defineCommand({
  summary: 'Delete expired runs and abandoned uploads now, or show what would go.',
  description: `The service sweeps by itself every hour. On AWS this command can only do a dry run. It needs an admin token.`,
  settings: SERVICE_SETTINGS,
  flags: { 'dry-run': { help: 'Change nothing.' }, ...JSON_FLAG },
  examples: ['rundiff sweep --dry-run'],
  async run({ flags, settings, out }) {
    const report = await sweepService(settings, flags['dry-run']);
    const { actions, totals, finished, dry_run } = report;
    if (flags.json) out.json(report);
    else out.table(actions.map(({ action, subject, reason }) => [action, subject, reason ?? '']));
    const counts = Object.entries(totals).flatMap(([action, count]) => (count > 0 ? `${action} ${count}` : []));
    out.progress(`${dry_run ? 'Dry run, nothing changed' : 'Swept'}: ${counts.join(', ') || 'nothing was due'}.`);
    if (!finished)
      out.notice('Time ran out before everything was looked at. A sweep goes on from where the last one stopped.');
    return totals.failed > 0 ? EXIT.failed : EXIT.done;
  },
});
