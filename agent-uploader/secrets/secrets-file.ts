import { readFileSync } from 'node:fs';
import { messageOf, RundiffError } from '../../shared/errors.ts';
import type { Secret } from '../../shared/secrets/secret.ts';

/** Never give it text from the file, nor a parser's message, which quotes the file. */
type Refuse = (line: number, problem: string) => never;

const BLANK_OR_COMMENT = /[^\S\n]*(?:#.*)?(?:\n|$)/y;
const NAME = /[^\S\n]*(?:export[^\S\n]+)?([\p{L}_][\p{L}\d_.-]*)[^\S\n]*=/uy;
const QUOTED = /[^\S\n]*(?:"((?:[^"\\]|\\.)*)"|'((?:'\\''|[^'])*)'|`([^`]*)`)/sy;
const UNQUOTED = /[^\n]*/y;
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\n': '' };

/** The values in a dotenv or JSON file, labelled with their names. Empty ones are left out. */
export function readSecretsFile(file: string): Secret[] {
  const refuse: Refuse = (line, problem) => {
    throw new RundiffError('invalid', 'bad_secrets_file', `The secrets file ${file}, line ${line}: ${problem}`);
  };
  const text = readText(file).replace(/\r\n?/g, '\n');
  const garbled = text.search(/[\0\ufffd]/);
  if (garbled >= 0) refuse(lineAt(text, garbled), 'this is not UTF-8 text. Save the file as UTF-8.');
  const isJson = /^[{[]/.test(text.replace(/^\s*(?:#|\/\/|```).*/gm, '').trimStart());
  const secrets = isJson ? parseJson(text, refuse) : parseDotenv(text, refuse);
  return secrets.filter(({ value }) => value.trim() !== '');
}

function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
    return new TextDecoder(encoding).decode(bytes);
  } catch (error) {
    const message = `Cannot read the secrets file ${file} (${messageOf(error)}). Check --secrets-file.`;
    throw new RundiffError('invalid', 'unreadable_secrets_file', message, { cause: error });
  }
}

function parseDotenv(text: string, refuse: Refuse): Secret[] {
  const secrets: Secret[] = [];
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  while (at < text.length) {
    if (take(BLANK_OR_COMMENT)) continue;
    const start = at;
    const fail = (problem: string): never => refuse(lineAt(text, start), problem);
    const label = take(NAME)?.[1] ?? fail('expected NAME=value. Put a value of several lines in quotes.');
    const quoted = take(QUOTED);
    if (quoted) {
      if (!take(BLANK_OR_COMMENT)) fail('text follows the closing quote. Close the quote, or escape the one inside.');
      secrets.push({ label, value: unquote(quoted) });
      continue;
    }
    const value = (take(UNQUOTED)?.[0] ?? '').replace(/\s#.*/, '').trim();
    if (/^["'`]/.test(value)) fail('the quote is never closed. Close it.');
    if (/^[“”‘’]/.test(value)) fail('the value is in curly quotes. Use straight ones.');
    secrets.push({ label, value });
  }
  return secrets;
}

function unquote([, double, single, backticked = '']: RegExpExecArray): string {
  if (double !== undefined) return double.replace(/\\([nrt"\\$`\n])/g, (_, char: string) => ESCAPED[char] ?? char);
  return single?.replaceAll("'\\''", "'") ?? backticked;
}

function parseJson(text: string, refuse: Refuse): Secret[] {
  try {
    // Numbers are read as they are written: a long one would lose digits.
    JSON.parse(text);
    return leavesOf(JSON.parse(text.replace(/("(?:[^"\\]|\\.)*")|-?\d[\d.eE+-]*/g, quoteNumber)), '');
  } catch {
    return refuse(firstBadLine(text), 'this is not valid JSON. Look for a stray comma, comment, quote or code fence.');
  }
}

function quoteNumber(token: string, string: string | undefined): string {
  return string ?? `"${token}"`;
}

function leavesOf(node: unknown, label: string): Secret[] {
  if (typeof node === 'string') return [{ label, value: node }];
  if (typeof node !== 'object' || node === null) return [];
  if ('name' in node && 'value' in node && typeof node.name === 'string' && Object.keys(node).length === 2) {
    return leavesOf(node.value, node.name);
  }
  return Object.entries(node).flatMap(([key, child]) => leavesOf(child, label ? `${label}.${key}` : key));
}

/** Not every message of `JSON.parse` has a position, so find the first line at which more text cannot mend it. */
function firstBadLine(text: string): number {
  const lines = text.trimEnd().split('\n');
  const bad = lines.findIndex((_, at) => {
    const start = `${lines.slice(0, at + 1).join('\n')}\n`;
    try {
      JSON.parse(start);
      return false;
    } catch (error) {
      const message = messageOf(error);
      return !message.startsWith('Unexpected end') && Number(/position (\d+)/.exec(message)?.[1] ?? 0) < start.length;
    }
  });
  return bad < 0 ? lines.length : bad + 1;
}

function lineAt(text: string, position: number): number {
  return text.slice(0, position).split('\n').length;
}
