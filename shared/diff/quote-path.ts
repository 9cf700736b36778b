import { pathToBytes } from '../git/path.ts';

const UNUSUAL = /[^ !#-[\]-~]/g;
const ESCAPES: Record<string, string> = {
  '\x07': 'a',
  '\b': 'b',
  '\t': 't',
  '\n': 'n',
  '\v': 'v',
  '\f': 'f',
  '\r': 'r',
  '"': '"',
  '\\': '\\',
};

/** A path as git prints it: in double quotes with C escapes, if it has a byte that is not plain ASCII. */
export function quotePath(path: string): string {
  if (path.search(UNUSUAL) < 0) return path;
  const escaped = pathToBytes(path)
    .toString('latin1')
    .replace(UNUSUAL, (byte) => `\\${ESCAPES[byte] ?? byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
  return `"${escaped}"`;
}
