import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findSecrets } from '../../agent-uploader/secrets/find-secrets.ts';
import { readSecretsFile } from '../../agent-uploader/secrets/secrets-file.ts';
import { noise, scratchFolder } from './samples.ts';

const envOf = (names: string) => Object.fromEntries(names.split(' ').map((name) => [name, noise(name, 20)]));
const labelsOf = (sources: Parameters<typeof findSecrets>[0]) => findSecrets(sources).secrets.map(({ label }) => label);

function saved(content: string | Buffer) {
  const file = join(scratchFolder(), 'secrets');
  writeFileSync(file, content);
  return file;
}

describe('variables', () => {
  it('takes the names that say they are secret, in a fixed order', () => {
    const secret =
      'AWS_SECRET_ACCESS_KEY CLIENT_SECRET GH_PAT GITHUB_TOKEN OPENAI_API_KEY PGPASSWORD npm_config__authToken';
    const plain = 'PWD OLDPWD PATH MAX_TOKENS TOKEN_URL SECRET_NAME SSH_AUTH_SOCK RUNDIFF_SECRET_ENV CACHE_KEY';
    const env = envOf(`${plain} ${secret.split(' ').reverse().join(' ')}`);
    expect(findSecrets({ env })).toEqual({
      secrets: secret.split(' ').map((label) => ({ label, value: env[label] })),
      warnings: [],
    });
  });

  it("obeys both lists, but always masks rundiff's own tokens", () => {
    const env = { ...envOf('A_TOKEN RUNDIFF_TOKEN'), DB: 'postgres' };
    const sources = { env, secretEnv: ['DB'], notSecret: ['A_TOKEN', 'RUNDIFF_TOKEN'], tokens: [noise('file', 20)] };
    expect(labelsOf(sources)).toEqual(['DB', 'RUNDIFF_TOKEN', 'RUNDIFF_TOKEN']);
  });

  it.each(['abc123', 'postgres', 'changeme', '/run/secrets/db', '~/.config/Acme/token', 'your-api-key-here'])(
    'warns about %s by name, and does not mask it',
    (value) => {
      const { secrets, warnings } = findSecrets({ env: { DB_PASSWORD: value } });
      expect(secrets).toEqual([]);
      expect(warnings).toEqual([expect.stringMatching(/^DB_PASSWORD is not masked/)]);
      expect(warnings[0]).not.toContain(value);
    },
  );

  it('does not take a key that begins with a slash for a path', () => {
    expect(labelsOf({ env: { A_SECRET: `/${noise('a', 19)}/${noise('b', 19)}` } })).toEqual(['A_SECRET']);
  });

  it("takes a URL's password from any variable", () => {
    const env = {
      DATABASE_URL: 'postgres://app:Zk29xLq0mm@db/app',
      REGISTRY: 'https://example.com:8443/packages/@acme/x',
    };
    expect(findSecrets({ env }).secrets).toEqual([{ label: 'DATABASE_URL', value: 'Zk29xLq0mm' }]);
  });

  it('warns about a named variable that is unset, and does not repeat a value given as a name', () => {
    const value = `k${noise('slip', 20)}`;
    const { warnings } = findSecrets({ env: { DEPLOY: value }, secretEnv: ['ABSENT', value] });
    expect(warnings).toEqual([expect.stringContaining('ABSENT'), expect.stringContaining('looks like a value')]);
    expect(warnings.join()).not.toContain(value);
  });

  it('adds the secrets file, less the names that are not secret', () => {
    const secretsFile = saved('DB=Zk29xLq0mm\nNODE_ENV=production\n');
    expect(labelsOf({ env: {}, secretsFile, notSecret: ['NODE_ENV'] })).toEqual(['DB']);
  });
});

describe('a secrets file', () => {
  const dotenv = [
    '# keys',
    '',
    'export A = "one \\"1\\"\\nnext" # note',
    "B='two\\n$x'",
    '  C=three#3 é # note',
    'EMPTY=',
    'NOTE= # nothing',
    'D="first',
    'second"',
  ].join('\n');
  const expected = { A: 'one "1"\nnext', B: 'two\\n$x', C: 'three#3 é', D: 'first\nsecond' };
  const savings = {
    'as UTF-8': (text: string) => text,
    'with a BOM and CRLF': (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`,
    'as UTF-16LE': (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    'as UTF-16BE': (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  };

  it.each(Object.entries(savings))('is read when saved %s', (_, save) => {
    for (const text of [dotenv, JSON.stringify(expected, null, 2)]) {
      expect(readSecretsFile(saved(save(text))).map(({ label, value }) => [label, value])).toEqual(
        Object.entries(expected),
      );
    }
  });

  it('gives nested JSON, name-value lists and long numbers as they are written', () => {
    const json = '{"db": {"pin": 12345678901234567890, "on": true}, "env": [{"name": "A", "value": "one"}]}';
    expect(readSecretsFile(saved(json))).toEqual([
      { label: 'db.pin', value: '12345678901234567890' },
      { label: 'A', value: 'one' },
    ]);
  });

  it.each([
    ['A=1\nhunter2hunter2\n', 2],
    ['A=1\n\nB="hunter2hunter2\n', 3],
    ['A="hunter2"hunter2"\n', 1],
    ['A=“hunter2hunter2”\n', 1],
    ['{\n"A": "x",\n"B": hunter2hunter2\n}', 3],
    ['{\n"A": "hunter2hunter2"\n"B": "x"\n}', 3],
    ['{\n"A": "hunter2hunter2"\n', 2],
    [Buffer.from('A=1\nB=hunter2é\n', 'latin1'), 2],
  ])('is refused with the line at fault and no value: %j', (content, line) => {
    expect(() => readSecretsFile(saved(content))).toThrow(
      expect.objectContaining({
        code: 'bad_secrets_file',
        message: expect.stringMatching(new RegExp(`^(?!.*hunter).*, line ${line}: `)),
      }),
    );
  });

  it('gives a warning when it is empty, as after a failed export', () => {
    expect(findSecrets({ env: {}, secretsFile: saved('') }).warnings).toEqual([expect.stringContaining('no values')]);
  });

  it('is refused when it is missing', () => {
    expect(() => readSecretsFile(join(scratchFolder(), 'absent'))).toThrow(/Check --secrets-file/);
  });
});
