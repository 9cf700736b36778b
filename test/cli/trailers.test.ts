import { expect, test } from 'vitest';
import { withTrailers } from '../../agent-uploader/trailers/relay-hooks.ts';
import { newMachine } from '../support/machine.ts';

const TRAILERS = 'Guild-Run: run-1\nGuild-Agent: bot';
const HOOK = `hook() { mkdir -p "$1"; printf '#!/bin/sh\\n%s\\n' "$3" > "$1/$2"; chmod +x "$1/$2"; }`;

async function underRun() {
  const machine = await newMachine({ RUNDIFF_AGENT_ID: 'bot' }).initRepository();
  const env = withTrailers(machine.env, `${machine.home}/it's state`);
  return (script: string) => machine.sh(`${HOOK}\n${script}`, env);
}

test.each([
  ['a plain commit', 'git commit -qam work', 'work'],
  ['--no-verify', 'git commit -qam work --no-verify', 'work'],
  ['an amended commit', 'git commit -qam work; git commit -q --amend --no-edit', 'work'],
  ['another run’s commit, amended', 'RUNDIFF_RUN_ID=old git commit -qam work; git commit -q --amend --no-edit', 'work'],
  ['a subject that begins with #', `git commit -qam '#12 fix'`, '#12 fix'],
  ['a body with a rule in it', `git commit -qam work -m --- -m more`, 'work\n\n---\n\nmore'],
  ['a message from an editor', `GIT_EDITOR='echo edited >' git commit -qa`, 'edited'],
  ['a verbose commit', `GIT_EDITOR=true git commit -qave -m work`, 'work'],
  [
    'a squash',
    `git commit -qam a; git commit -q --allow-empty -m b; git commit -q --allow-empty -m "$(git log -2 --format=%B)"`,
    'b\n\na',
  ],
  [
    'a merge',
    'git checkout -qb side; git commit -qam a; git checkout -q main; git merge -q --no-ff side -m merged',
    'merged',
  ],
  [
    'a patch from a mailbox',
    'RUNDIFF_RUN_ID= git commit -qam mailed; git format-patch -1 --stdout > ~/p; git reset -q --hard HEAD~; git am -q ~/p',
    'mailed',
  ],
])('%s gets each trailer once', async (_, script, message) => {
  const sh = await underRun();
  expect(await sh(`echo x >> README.md; ${script}; git log -1 --format=%B`)).toBe(`${message}\n\n${TRAILERS}`);
});

test('an empty message still aborts the commit', async () => {
  const sh = await underRun();
  expect(
    await sh(`GIT_EDITOR=true git commit -qv --allow-empty || git commit -q --allow-empty -m '' || echo aborted`),
  ).toBe('aborted');
});

test('each repository’s own hooks run, with their input, and can refuse', async () => {
  const sh = await underRun();
  const output =
    await sh(`hook .husky pre-commit 'echo husky >> ~/ran'; hook .husky prepare-commit-msg 'echo rewritten > "$1"'
    git config core.hooksPath .husky; cd src; git commit -q --allow-empty -m work; git log -1 --format=%B
    git init -q ~/other; cd ~/other; hook .git/hooks pre-push 'cut -d" " -f1 >> ~/ran'; git commit -q --allow-empty -m other
    git push -q ~/repos/app main:other; git log -1 --format=%B
    hook .git/hooks commit-msg 'exit 1'; git commit -q --allow-empty -m no || echo refused; cat ~/ran`);
  expect(output).toBe(`rewritten\n\n${TRAILERS}\n\nother\n\n${TRAILERS}\n\nrefused\nhusky\nrefs/heads/main`);
});
