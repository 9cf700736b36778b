import { parseRunId } from '../../../shared/ids.ts';
import { secondsOf } from '../../../shared/time.ts';
import { formatBytes } from '../../delivery/progress-bar.ts';
import { abandon, type PruneResult, prune } from '../../delivery/prune.ts';
import { usageError } from '../../settings/usage-error.ts';
import { requireRun } from '../../state/run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';

const WHY_KEPT: Record<PruneResult['kept'][number]['reason'], string> = {
  not_stored: 'no service has all of it. Send it with `rundiff push`, or give it up with --abandon',
  running: 'it has not ended',
  unreadable: 'its state cannot be read. `rundiff status --run` says why',
};

function parseAge(text: string): number {
  const seconds = secondsOf(text);
  if (!Number.isNaN(seconds)) return seconds;
  throw usageError(`--older-than takes seconds, or an age such as 12h or 7d, not ${JSON.stringify(text)}.`);
}

function parseCount(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw usageError(`--keep takes a number of runs, not ${JSON.stringify(text)}.`);
}

export default defineCommand({
  summary: 'Free local space: remove the refs and state of runs that the service has confirmed.',
  description: 'With no limit, runs idle for 7 days go. With both limits, a run goes only if it is past both.',
  flags: {
    'older-than': { value: 'AGE', help: 'Only runs idle for this long: seconds, or such as 12h or 7d.' },
    keep: { value: 'N', help: 'Keep the newest N runs.' },
    abandon: { value: 'RUN', help: 'Remove just this run, stored or not. What is not stored is lost.' },
    'dry-run': { help: 'Say what would go, and remove nothing.' },
    ...JSON_FLAG,
  },
  examples: ['rundiff prune --older-than 3d', 'rundiff prune --keep 10 --dry-run'],
  async run({ flags, settings, out }) {
    const { 'older-than': age, keep, 'dry-run': dryRun } = flags;
    if (flags.abandon !== undefined && (age ?? keep) !== undefined) {
      throw usageError('--abandon names one run, and takes neither --older-than nor --keep.');
    }
    const olderThanSeconds = age === undefined ? undefined : parseAge(age);
    const options = { olderThanSeconds, keep: keep === undefined ? undefined : parseCount(keep), dryRun };
    const result =
      flags.abandon === undefined
        ? await prune(settings, options)
        : await abandon(requireRun(settings, parseRunId(flags.abandon)), options);
    if (flags.json) return out.json(result);
    for (const { run_id, bytes } of result.removed) {
      out.line(`${dryRun ? 'Would remove' : 'Removed'} ${run_id} (${formatBytes(bytes)}).`);
    }
    for (const { run_id, reason } of result.kept) out.line(`Kept ${run_id}: ${WHY_KEPT[reason]}.`);
    if (result.removed.length + result.kept.length === 0) out.line('Nothing to prune.');
  },
});
