import { isUtf8 } from 'node:buffer';
import { unescape as percentDecoded } from 'node:querystring';
import { isPlainlyNoSecret, isPlainWords, isPublicUrl } from './plain-values.ts';
import { isLongEnough, MIN_SECRET_LENGTH } from './secret.ts';

/** A stretch of a value that is worth hiding on its own. `name` is made of positions, never of the value's text. */
export interface Part {
  readonly name: string[];
  readonly text: string;
  /** Several lines with the breaks taken out: a line too short to mask alone is masked beside its neighbours. */
  readonly joined?: boolean;
}

/** Ends the name of a private key's first line, so that the service still sees where an unknown key begins. */
export const KEY_HEADER_NAME = 'begin';

const KEY_HEADER = /^-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----$/;
const SECRET_FIELD = /pass|pwd|secret|token|key|credential|auth|pin$/i;
const URL_USER_INFO = /:\/\/([^\s/:@]*)(?::(?!\d+\/)(\S*?))?@(?=[^\s@/]*(?:[\s/]|$))/g;
const SECRET_PARAMETER = /(?:password|pwd|secret|token|key|sig|signature)=([^\s;&"']+)/gi;
const MAX_NESTING = 32;

export function partsOf(value: string, name: string[] = []): Part[] {
  const text = value.trim();
  if (!isLongEnough(text) || name.length > MAX_NESTING) return [];
  const inner = (kind: string, values: string[]): Part[] =>
    values.flatMap((each, at) => (each === text ? [] : partsOf(each, [...name, `${kind}${at + 1}`])));
  const fields = jsonFields(text);
  return [
    { name, text },
    // Where a setting holds one line only, people write its breaks as `\n`.
    ...lineParts(fields.length > 0 ? text : text.replace(/(?:\\r)?\\n/g, '\n'), name),
    ...inner('decoded', name.some((part) => part.startsWith('decoded')) ? [] : decodedText(text)),
    ...inner('field', fields),
    ...inner('password', fields.length > 0 ? [] : [...urlPasswords(text), ...secretParameters(text)]),
  ];
}

/** The passwords of the URLs in `text`, as written and decoded. A user name with no password may be a token. */
export function urlPasswords(text: string): string[] {
  return [...text.matchAll(URL_USER_INFO)]
    .map(([, user = '', password]) => password || (isPlainWords(user) ? '' : user))
    .flatMap(bothSpellings);
}

/** Key files are often kept in a variable as base64, and decoded where they are used. */
function decodedText(text: string): string[] {
  if (!/^[A-Za-z0-9+/\r\n]{16,}={0,2}$/.test(text)) return [];
  const bytes = Buffer.from(text, 'base64');
  return isUtf8(bytes) && !/[^\P{Cc}\t\r\n]/u.test(bytes.toString()) ? [bytes.toString()] : [];
}

function secretParameters(text: string): string[] {
  return [...text.matchAll(SECRET_PARAMETER)].flatMap(([, value = '']) => bothSpellings(value));
}

function bothSpellings(written: string): string[] {
  return [...new Set([written, percentDecoded(written)])].filter(
    (each) => isLongEnough(each) && !isPlainlyNoSecret(each),
  );
}

function lineParts(text: string, name: string[]): Part[] {
  const lines = text.split(/\r\n|\r|\n/).map((line) => line.trim());
  if (lines.length === 1) return [];
  return lines.flatMap((line, at): Part[] => {
    const lineName = [...name, `line${at + 1}`];
    if (KEY_HEADER.test(line)) return [{ name: [...lineName, KEY_HEADER_NAME], text: line }];
    if (isLongEnough(line)) return [{ name: lineName, text: line }];
    return /[\p{L}\d]/u.test(line) ? [{ name: lineName, text: withNeighbours(lines, at), joined: true }] : [];
  });
}

function withNeighbours(lines: string[], at: number): string {
  const enough = MIN_SECRET_LENGTH + 2;
  let text = lines[at] ?? '';
  for (let before = at - 1; before >= 0 && text.length < enough; before--) text = lines[before] + text;
  for (let after = at + 1; after < lines.length && text.length < enough; after++) text += lines[after];
  return text;
}

/** Every leaf in order, with an empty string for each that is public, so that numbers depend on position alone. */
function jsonFields(text: string): string[] {
  if (!/^[{["]/.test(text)) return [];
  const fields: string[] = [];
  try {
    JSON.parse(text, (key: string, leaf: unknown): unknown => {
      if (typeof leaf === 'string') fields.push(isPublicField(key, leaf) ? '' : leaf);
      if (typeof leaf === 'number') fields.push(SECRET_FIELD.test(key) ? String(leaf) : '');
      return leaf;
    });
  } catch {
    // A password may begin with a bracket.
  }
  return fields;
}

function isPublicField(key: string, value: string): boolean {
  return isPublicUrl(value) || isPlainlyNoSecret(value) || (!SECRET_FIELD.test(key) && isPlainWords(value));
}
