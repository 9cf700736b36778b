import { addWorktree } from '../../act/worktree.ts';
import { reportLeft } from '../acting.ts';
import { defineCommand, JSON_FLAG } from '../command.ts';

export default defineCommand({
  summary: 'Make a throwaway worktree that starts from the tree as it is, uncommitted work included.',
  description: "It prints the worktree's path. Ignored and generated files are not copied.",
  args: ['[NAME]'],
  settings: ['maxFileBytes'],
  flags: JSON_FLAG,
  examples: ['cd "$(rundiff worktree add docs)"'],
  async run({ args: [name], flags, settings, out }) {
    const added = await addWorktree(settings, name);
    if (flags.json) out.json(added);
    else out.line(added.path);
    if (name === undefined) out.notice(`This is worktree ${added.name}.`);
    return reportLeft(added.left, out);
  },
});
