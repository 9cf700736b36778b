import { parseRunId } from '../../../shared/ids.ts';
import { type ExportOptions, type ExportResult, exportPeriod, exportRun } from '../../audit/export.ts';
import { periodOf } from '../../audit/period.ts';
import { progressBar } from '../../delivery/progress-bar.ts';
import { usageError } from '../../settings/usage-error.ts';
import { defineCommand, EXIT, JSON_FLAG, SERVICE_SETTINGS } from '../command.ts';
import { inertLine, type Output } from '../output.ts';

function warn(out: Output, { runs, left_out }: ExportResult): void {
  for (const { id, incomplete, withheld } of runs) {
    if (withheld > 0)
      out.notice(
        `${id}: ${withheld} stored objects from before it learnt a secret are withheld. Its checkpoints are all here.`,
      );
    for (const folder of incomplete) {
      out.notice(
        `${id}: the whole tree of ${folder} never reached the service. Its changes are under records/runs/${id}/bundles.`,
      );
    }
  }
  for (const { id, error } of left_out) out.notice(`${id} is left out. ${inertLine(error)}`);
}

export default defineCommand({
  summary: "Write a run, or a remote's runs of a period, as git bundles and signed records.",
  description: `Stock git rebuilds every checkpoint from the folder, and \`rundiff verify\` checks it offline. Run it again to go
on after an interruption. It exits 1 if a run or a whole tree is missing from what it wrote. It needs the download scope.`,
  args: ['[RUN]'],
  settings: SERVICE_SETTINGS,
  flags: {
    out: { value: 'DIR', help: 'A new or empty folder.' },
    remote: { value: 'REMOTE', help: 'In place of RUN: every run of this remote that began in the period.' },
    since: { value: 'TIME', help: 'The start of the period: a date or a time.' },
    until: { value: 'TIME', help: 'Its end, which is not part of it. Default: now.' },
    'include-late-secrets': { help: 'Also export what holds a secret that was registered only after it was stored.' },
    ...JSON_FLAG,
  },
  examples: [
    'rundiff export fix-login-1 --out evidence',
    'rundiff export --remote github.com/acme/app --since 2026-01-01 --until 2026-04-01 --out q1',
  ],
  async run({ args: [run], flags, settings, out }) {
    const { remote, since, until = new Date().toISOString() } = flags;
    if (!flags.out) throw usageError('Name the folder to write, with --out DIR.');
    if (run === undefined ? !remote || !since : remote || since || flags.until)
      throw usageError('Give either RUN, or --remote and --since.');
    const bar = progressBar(out.stderr);
    const options: ExportOptions = {
      out: flags.out,
      includeLateSecrets: flags['include-late-secrets'],
      onProgress: bar.update,
    };
    const result = await (remote && since
      ? exportPeriod(settings, periodOf({ remote, since, until }), options)
      : exportRun(settings, parseRunId(run ?? ''), options)
    ).finally(bar.clear);
    warn(out, result);
    const { runs, swept, left_out, dir } = result;
    if (flags.json) out.json(result);
    else out.line(`Exported ${run ?? `${runs.length} runs, and the records of ${swept.length} swept ones,`} to ${dir}`);
    return left_out.length > 0 || runs.some(({ incomplete }) => incomplete.length > 0) ? EXIT.failed : EXIT.done;
  },
});
