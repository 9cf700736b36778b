import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createLineNumbers, maskDeniedFile } from '../../agent-uploader/secrets/denied-file.ts';
import { createDenyList } from '../../agent-uploader/secrets/deny-list.ts';
import { scratchFolder } from './samples.ts';

it('denies the usual homes of secrets at any depth, and not their examples', () => {
  const denied = [
    '.env',
    'a/.b/.env.local',
    'prod.env',
    '.ENV',
    'id_ed25519',
    'a\nb.pem',
    'web/.npmrc',
    '.aws/credentials',
  ];
  const allowed = ['.env.example', 'a/.env.local.sample', 'example.env', 'id_rsa.pub', 'env.ts', '.env/bin/activate'];
  expect([...denied, ...allowed].filter(createDenyList())).toEqual(denied);
});

it('takes names, folders, rooted paths and exceptions', () => {
  const isDenied = createDenyList(['*.cfg', '!open.cfg', 'vault/', '/top.txt', 'conf/*.yml', '']);
  const denied = ['a/b.cfg', 'vault/a', 'a/vault/b/c', 'top.txt', 'conf/a.yml'];
  expect([...denied, 'a/open.cfg', 'vault', 'a/top.txt', 'a/conf/a.yml', '.env'].filter(isDenied)).toEqual(denied);
});

it('keeps committed lines, and numbers the rest the same way after a restart', () => {
  const table = createLineNumbers();
  const committed = Buffer.from('# settings\nA=1\n');
  const mask = (text: string, numbers = table) => maskDeniedFile(Buffer.from(text), committed, numbers).toString();
  expect(mask('# settings\nA=hunter2\nB=2\nA=hunter2')).toBe(
    '# settings\n[REDACTED:denied:1]\n[REDACTED:denied:2]\n[REDACTED:denied:1]',
  );
  expect(mask('B=2\nC=3\n', JSON.parse(JSON.stringify(table)))).toBe('[REDACTED:denied:2]\n[REDACTED:denied:3]\n');
  expect(JSON.stringify(table)).not.toContain('hunter2');
});

it('gives a binary one stand-in, which changes with it', () => {
  const table = createLineNumbers();
  const masked = ['\0one\n', '\0two\n', '\0one\n'].map((text) => maskDeniedFile(Buffer.from(text), undefined, table));
  expect(masked.map(String)).toEqual([1, 2, 1].map((number) => `[REDACTED:denied:${number}]\0\n`));
});

it('leaves git the same counts', () => {
  const cwd = scratchFolder();
  const counts = (before: Buffer, after: Buffer) => {
    writeFileSync(`${cwd}/a`, before);
    writeFileSync(`${cwd}/b`, after);
    const git = spawnSync('git', ['diff', '--no-index', '--numstat', 'a', 'b'], { cwd, encoding: 'utf8' });
    expect(git.status).toBe(before.equals(after) ? 0 : 1);
    return git.stdout;
  };
  const files = fc
    .array(fc.constantFrom('A=1', 'A=1\r', 'B=2', '', '\xff', '\xfe'), { maxLength: 8 })
    .map((lines) => Buffer.from(lines.join('\n'), 'latin1'));
  fc.assert(
    fc.property(files, files, files, (committed, before, after) => {
      const table = createLineNumbers();
      const masked = counts(maskDeniedFile(before, committed, table), maskDeniedFile(after, committed, table));
      expect(masked).toBe(counts(before, after));
    }),
    { seed: 20, numRuns: 40 },
  );
});
