import type { ActResult, LeftReason, Preview } from './types.ts';

export const PATHS_NAMED = 20;
export const LEFT = 'Left as it is';

export const WHY_LEFT: Record<LeftReason, string> = {
  changed: 'it has changed since',
  not_kept: 'its content was not kept',
  masked: 'it holds a secret that was masked',
  ignored: 'it was ignored or left out then, so it may be older',
  submodule: 'it is a submodule',
  blocked: 'something else is in the way',
  no_access: 'it cannot be read or written',
  unsafe_path: "its path leads outside the tree or into git's own files",
  conflict: 'both sides changed it',
};

const DONE = { create: 'Created', overwrite: 'Changed', delete: 'Deleted' } as const;

/** A path by itself, or with its repository where the preview has several. */
export function labeller({
  changes,
  left,
}: Pick<Preview, 'changes' | 'left'>): (file: { repository: string; path: string }) => string {
  const several = new Set([...changes, ...left].map(({ repository }) => repository)).size > 1;
  return ({ repository, path }) => (several ? `${repository}/${path}` : path);
}

/** Names are an agent's, and the note may go to a model: each keeps to its line and its place in the list. */
export function listOf(names: string[]): string {
  const shown = names.slice(0, PATHS_NAMED).map((name) => (/[\p{C}\s,"]/u.test(name) ? JSON.stringify(name) : name));
  return shown.join(', ') + (names.length > PATHS_NAMED ? ` and ${names.length - PATHS_NAMED} more` : '');
}

export function noteOf(preview: Preview, outcome: ActResult['outcome']): string {
  if (outcome !== 'done') return `${preview.summary}: nothing was changed.`;
  const { summary, changes, left, warnings } = preview;
  const label = labeller(preview);
  const lines = [`${summary}: ${changes.length === 0 ? 'no file changed' : left.length ? 'done in part' : 'done'}.`];
  for (const [action, verb] of Object.entries(DONE)) {
    const names = changes.filter((change) => change.action === action).map(label);
    if (names.length > 0) lines.push(`${verb}: ${listOf(names)}`);
  }
  for (const [reason, why] of Object.entries(WHY_LEFT)) {
    const names = left.filter((file) => file.reason === reason).map(label);
    if (names.length > 0) lines.push(`${LEFT} (${why}): ${listOf(names)}`);
  }
  lines.push(...warnings);
  if (changes.length > 0) lines.push('Read these files again before editing them.');
  return lines.join('\n');
}
