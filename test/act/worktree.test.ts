import fs from 'node:fs';
import { expect, test } from 'vitest';
import { addWorktree, applyWorktree, collectWorktree, removeWorktree, restore } from '../../agent-uploader/index.ts';
import { newMachine } from '../support/machine.ts';
import { disk, HEAD_AND_INDEX, on, reasons, YES } from './fixtures.ts';

test('a worktree starts from the dirty tree, and its change comes back as a binary patch', async () => {
  const machine = await newMachine().initRepository();
  await machine.sh(
    'echo dirty >> README.md; rm src/b.txt; echo u > untracked; chmod 600 untracked; echo s > staged; git add staged',
  );
  const git = await machine.sh(HEAD_AND_INDEX);
  const { path } = await addWorktree(on(machine), 'docs');
  expect(disk(path)).toEqual(disk(machine.app));
  await expect(addWorktree(on(machine), 'docs')).rejects.toMatchObject({ code: 'worktree_exists' });

  await machine.sh(
    `cd '${path}'; head -c 999 /dev/urandom > b.bin; git add -A; git commit -qm wip; echo more >> untracked; mv src/a.txt a; chmod +x a`,
  );
  await machine.sh('rundiff worktree collect docs > ~/docs.patch; git apply ~/docs.patch');
  expect(disk(machine.app, { bits: false })).toEqual(disk(path, { bits: false }));

  expect((await removeWorktree(on(machine), 'docs', { confirm: () => false })).outcome).toBe('declined');
  await removeWorktree(on(machine), 'docs', YES);
  expect(fs.existsSync(path)).toBe(false);
  expect(await machine.sh('git worktree list | wc -l; git for-each-ref refs/guild/worktrees; git branch')).toMatch(
    /^\s*1\n\* main$/,
  );
  expect(await machine.sh(HEAD_AND_INDEX)).toBe(git);
  await expect(collectWorktree(on(machine), 'docs')).rejects.toMatchObject({ code: 'unknown_worktree' });
});

test('its change merges into a tree that has moved on, less what was not kept, and outlives its removal', async () => {
  const machine = await newMachine({ RUNDIFF_MAX_FILE_BYTES: '1000' }).initRepository();
  const { name, path } = await addWorktree(on(machine));
  await machine.sh(`sed -i 1s/.*/ours/ src/a.txt; cd '${path}'; echo theirs >> src/a.txt; seq 1 2000 > big`);
  const collected = await collectWorktree(on(machine), name);
  expect([reasons(collected), collected.patch.includes('not kept')]).toEqual([{ big: 'not_kept' }, false]);
  await applyWorktree(on(machine), name, YES);
  expect(await machine.sh("sed -n '1p;$p' src/a.txt")).toBe('ours\ntheirs');

  await machine.sh(`echo forgotten > '${path}/late.txt'`);
  const { safety_checkpoint } = await removeWorktree(on(machine), name, YES);
  await restore(on(machine), safety_checkpoint, { paths: ['late.txt'], ...YES });
  expect(await machine.sh('cat late.txt')).toBe('forgotten');
});
