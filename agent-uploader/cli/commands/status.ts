import { type DestinationStatus, type RunStatus, status } from '../../delivery/status.ts';
import { findCurrentRunId } from '../../state/current-run.ts';
import { findRun, listRunIds, requireRun } from '../../state/run.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';
import type { Output } from '../output.ts';
import { counted } from '../present/style.ts';

const checkpoints = (count: number): string => counted(count, 'checkpoint');

function verdict({ complete, uploading }: RunStatus): string {
  return complete ? 'all stored' : uploading ? 'in progress' : 'not all stored';
}

function storedAt(run: RunStatus, { url, run_id, checkpoints: count, tree_complete }: DestinationStatus): string {
  const where = run_id === run.run_id ? url : `${url} as ${run_id}`;
  return `${checkpoints(count)} at ${where}, ${tree_complete ? 'with' : 'still without'} the whole tree`;
}

function showOne(run: RunStatus, out: Output): void {
  const stored = run.destinations.map((destination) => storedAt(run, destination));
  const { last_error: error } = run;
  out.table([
    ['Run', `${run.run_id} (${run.running ? 'running' : 'ended'}, ${verdict(run)})`],
    ['Captured', checkpoints(run.captured)],
    ['Masked', checkpoints(run.published)],
    ...(stored.length > 0 ? stored : ['nothing']).map((line) => ['Stored', line]),
    ...(error ? [['Last error', `${error.at} ${error.message}`]] : []),
  ]);
  if (!run.complete && !run.uploading) out.progress('Send the rest with `rundiff push`.');
}

function showAll(runs: RunStatus[], out: Output): void {
  out.table([
    ['RUN', 'UPDATED', 'CAPTURED', 'STORED', 'STATE', 'LAST ERROR'],
    ...runs.map((run) => [
      run.run_id,
      run.updated_at,
      String(run.captured),
      String(run.stored),
      verdict(run),
      run.last_error?.code ?? '',
    ]),
  ]);
}

export default defineCommand({
  summary: 'Show what is captured on this machine, and how much of it is stored.',
  description: 'It reads local state only. Where no run is set or was started here, it lists every local run.',
  settings: ['runId'],
  flags: { all: { help: 'List every local run.' }, ...JSON_FLAG },
  examples: ['rundiff status', 'rundiff status --all --json'],
  async run({ flags, settings, out }) {
    const id = flags.all ? null : findCurrentRunId(settings);
    if (id) {
      const one = status(requireRun(settings, id));
      return flags.json ? out.json(one) : showOne(one, out);
    }
    const runs = listRunIds(settings)
      .flatMap((each) => findRun(settings, each) ?? [])
      .map(status)
      .sort((a, b) => b.updated_at.localeCompare(a.updated_at));
    if (flags.json) out.json({ runs });
    else if (runs.length > 0) showAll(runs, out);
    else out.line('No runs are recorded on this machine.');
  },
});
