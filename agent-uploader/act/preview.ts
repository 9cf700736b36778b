import { RundiffError } from '../../shared/errors.ts';
import { MOST } from '../../shared/format/bounds.ts';
import { noteOf } from './note.ts';
import type { ActResult, Consent, Preview } from './types.ts';
import type { Workspace } from './workspace.ts';
import type { Plan } from './writer/plan.ts';

/** Null if the caller agrees, and otherwise the outcome. */
export async function withhold<Shown>(
  { yes, confirm, dryRun }: Consent<Shown>,
  preview: Shown,
): Promise<'previewed' | 'declined' | null> {
  if (dryRun) return 'previewed';
  if (yes) return null;
  if (confirm) return (await confirm(preview)) ? null : 'declined';
  throw new RundiffError('failed', 'confirmation_required', 'Nothing was changed. Pass `yes: true`, or `confirm`.');
}

export function previewOf(
  { wording }: Workspace,
  summary: string,
  plans: readonly Plan[],
  warnings: string[],
): Preview {
  const inWords = (text: string): string => wording.text(text, MOST.prose);
  const preview: Preview = { summary: inWords(summary), changes: [], left: [], warnings: warnings.map(inWords) };
  for (const { job, steps, left } of plans) {
    const repository = inWords(job.workTree.name);
    for (const step of steps) {
      const action = step.new ? (step.old ? 'overwrite' : 'create') : 'delete';
      preview.changes.push({ repository, path: wording.path(step.path), action });
    }
    for (const { path, reason } of left) preview.left.push({ repository, path: wording.path(path), reason });
  }
  return preview;
}

export function resultOf(preview: Preview, outcome: ActResult['outcome'], safety: string | null = null): ActResult {
  return { ...preview, outcome, safety_checkpoint: safety, note: noteOf(preview, outcome) };
}
