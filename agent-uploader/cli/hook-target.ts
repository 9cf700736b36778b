import { resolve } from 'node:path';
import { HARNESS_NAMES, HARNESSES, type HarnessName, isHarnessName } from '../hooks/harnesses.ts';
import { type HooksFolder, repositoryHooks } from '../hooks/install-git.ts';
import type { HookChange } from '../hooks/user-file.ts';
import { usageError } from '../settings/usage-error.ts';
import { type Invocation, JSON_FLAG } from './command.ts';
import type { Output } from './output.ts';

export const HOOK_TARGETS = ['git', ...HARNESS_NAMES].join(', ');

export const HOOK_FLAGS = {
  template: { value: 'DIR', help: 'For git: a template folder, in place of this repository.' },
  file: { value: 'FILE', help: "For a harness: this settings file, in place of the user's own." },
  ...JSON_FLAG,
} as const;

export type HookTarget = { name: 'git'; folder: HooksFolder } | { name: HarnessName; file: string };

export async function hookTarget({
  args: [name = ''],
  flags,
  settings,
}: Invocation<typeof HOOK_FLAGS>): Promise<HookTarget> {
  const { template, file } = flags;
  if (template === '' || file === '') throw usageError('The path is empty.');
  if (name === 'git') {
    if (file) throw usageError('--file is for a harness. For git, there is --template.');
    const folder = template
      ? { path: resolve(template, 'hooks'), inWorkingTree: false }
      : await repositoryHooks(settings);
    return { name, folder };
  }
  if (!isHarnessName(name)) throw usageError(`TARGET is one of: ${HOOK_TARGETS}.`);
  if (template) throw usageError('--template is for git. For a harness, there is --file.');
  return { name, file: resolve(file ?? HARNESSES[name].file(settings.env)) };
}

export function reportHookChanges(changes: HookChange[], json: boolean, out: Output): void {
  if (json) out.json({ files: changes });
  else out.table(changes.map(({ result, file }) => [result, file]));
  for (const { note } of changes) if (note) out.notice(note);
}
