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

export const needsQuotes = (name: string): boolean => name.search(UNUSUAL) >= 0;

/** Git's quoting of a name that is given as one character a byte. It uses nothing of Node's: the page calls it too. */
export function quoteBytes(bytes: string): string {
  if (!needsQuotes(bytes)) return bytes;
  const escaped = bytes.replace(
    UNUSUAL,
    (byte) => `\\${ESCAPES[byte] ?? byte.charCodeAt(0).toString(8).padStart(3, '0')}`,
  );
  return `"${escaped}"`;
}
