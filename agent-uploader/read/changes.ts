import type { ChangedFile } from '../../shared/api/changes.ts';
import type { Run } from '../../shared/api/runs.ts';
import { RundiffError } from '../../shared/errors.ts';
import type { Settings } from '../settings/settings.ts';
import { usageError } from '../settings/usage-error.ts';
import { type ReadOptions, runIdOf, withRun } from './open-source.ts';
import { type Selection, select } from './select.ts';
import type { Change, Notify, PatchStyle, Stretch } from './source.ts';
import { withUncommitted } from './uncommitted.ts';

export interface DiffOptions extends ReadOptions, Selection, PatchStyle {
  /** All that differs from HEAD in the working tree now, new files included, in place of a run's change. */
  uncommitted?: boolean | undefined;
}

export interface RepositoryDiff extends Pick<Change, 'repository' | 'from' | 'to'> {
  files: ChangedFile[];
  /** What `git diff` prints, redacted and never cut. */
  patch: Buffer;
}

export const OBSTACLES = {
  tree_incomplete: 'it needs objects that are missing. Run `rundiff push` on the machine that took the checkpoints',
  limit_exceeded: 'it is over a limit. Read it with --task, or with --from and --to',
  corrupt_bundle: 'stored bytes are damaged. `rundiff verify` names them',
} as const;

function tellWhatIsMissing(run: Run, stretches: Stretch[], toTheEnd: boolean, notify: Notify): void {
  if (toTheEnd && run.status === 'running') notify(`Run ${run.id} is still running: this is its change so far.`);
  if (toTheEnd && run.status === 'interrupted')
    notify(`Run ${run.id} was interrupted: this is its change up to its last checkpoint.`);
  if (run.gaps_total > 0)
    notify('Some checkpoints could not be taken, so a change may be missing. See `rundiff show`.');
  if (toTheEnd && run.generations.some(({ discontinuous }) => discontinuous))
    notify("The tree also changed between the run's generations. That is shown too, and may not be the agent's work.");
  for (const { name, behind, omitted_total } of toTheEnd ? run.repos : []) {
    if (!stretches.some(({ repository }) => repository === name)) continue;
    if (run.gaps.some(({ repository, kind }) => repository === name && kind === 'start'))
      notify(`A start of ${name} is missing, so the older side may not be the tree that the run began with.`);
    if (behind)
      throw new RundiffError('failed', behind, `The whole change in ${name} cannot be shown: ${OBSTACLES[behind]}.`);
    if (omitted_total > 0) notify(`The content of some paths in ${name} was not kept. \`rundiff show\` lists them.`);
  }
}

/** The changes are readable until `read` returns. */
export async function withChanges<T>(
  settings: Settings,
  runId: string | undefined,
  options: DiffOptions,
  read: (changes: Change[]) => Promise<T>,
): Promise<T> {
  const { task, last, from, to, onNotice = () => {} } = options;
  const style = {
    path: options.path?.replace(/^(\.\/)+|^\.$/, '') || undefined,
    context: options.context,
    ignoreWhitespace: options.ignoreWhitespace,
  };
  if (options.uncommitted) {
    if (last || [runId, task, from, to].some((given) => given !== undefined)) {
      throw usageError('--uncommitted reads the working tree, so it takes no run, task or checkpoint.');
    }
    return withUncommitted(settings, { ...style, repository: options.repository }, onNotice, read);
  }
  return withRun(settings, runIdOf(settings, runId), options, async (source, run) => {
    const stretches = await select(source, run, options);
    tellWhatIsMissing(run, stretches, task === undefined && !last && (to ?? 'end') === 'end', onNotice);
    return read(stretches.map((stretch) => source.change(run.id, stretch, style)));
  });
}

export async function wholeDiff({ repository, from, to, files, patch }: Change): Promise<RepositoryDiff> {
  const pieces: Uint8Array[] = [];
  for await (const piece of patch()) pieces.push(piece);
  return { repository, from, to, files: await files(), patch: Buffer.concat(pieces) };
}
