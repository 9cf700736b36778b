import { isUtf8 } from 'node:buffer';
import { isPlainlyNoSecret, looksRandom } from './plain-values.ts';
import { isLongEnough, MARKER_PATTERN, MARKER_START, MIN_SECRET_LENGTH, type Secret } from './secret.ts';

/** Text that one copy of a file shows where another has this marker. Both hold one character for each byte. */
export interface Uncovered {
  readonly marker: string;
  readonly text: string;
}

export interface Comparison {
  /** The copies differ only where one of them has a marker. */
  readonly alike: boolean;
  /** From the lines that match, even if others do not. */
  readonly uncovered: Uncovered[];
}

const AROUND_MARKERS = new RegExp(`(${MARKER_PATTERN.source})`);
/** These stand for no value. */
const NO_VALUE = /^\[REDACTED:denied:|:literal(?:-start)?[:\]]/;
/** Bounds the gaps that a marker can ask for in a value. */
const WHOLE_LINE = /^line(\d{1,3})(?::begin)?$/;
/** What code has in a value's place: `process.env.KEY`, `$KEY`, `{{ key }}`, `getenv("KEY")`, `__API_KEY__`. */
const REFERENCE = /^(?:[a-z]+(?:\.[A-Za-z_]+)+|\$[A-Za-z_]+|\$?\{.*\}|[\w.]+[([].*[)\]]|[%@_]*[A-Z_]+[%@]*)$/;

/**
 * Compares two copies of a file that were masked with different values, line by line, with markers as wildcards. That
 * they are alike does not make them one file: an edit may have put a value in the place of other text.
 */
export function compareMasked(one: Buffer, other: Buffer): Comparison {
  const [left = [], right = []] = [one, other].map((content) => narrowed(content).split('\n'));
  const [inLeft, inRight] = [new Set(left), new Set(right)];
  const sameLength = left.length === right.length;
  // Where lines came or went, only those that have no equal can be paired, and only if each has a partner.
  const lefts = sameLength ? left : left.filter((line) => !inRight.has(line));
  const rights = sameLength ? right : right.filter((line) => !inLeft.has(line));
  if (lefts.length !== rights.length) return { alike: false, uncovered: [] };
  const lines = lefts.map((line, at) => {
    const partner = rights[at] as string;
    return line === partner ? [] : (matchLine(line, partner) ?? matchLine(partner, line));
  });
  return { alike: sameLength && !lines.includes(null), uncovered: lines.flatMap((found) => found ?? []) };
}

/** Of copies that may have been edited in between, what is worth hiding all the same. */
export function likelyValues({ alike, uncovered }: Comparison): Uncovered[] {
  const unexplained = uncovered.filter(({ text }) => !isPlainlyNoSecret(text) && !REFERENCE.test(text));
  return alike ? unexplained : unexplained.filter(({ text }) => looksRandom(text) && !/\s/.test(text));
}

/** UTF-16 has markers of its own width, so it is compared as UTF-8. */
function narrowed(content: Buffer): string {
  const mark = content.toString('hex', 0, 2);
  if (content.length % 2 === 1 || (mark !== 'fffe' && mark !== 'feff')) return content.toString('latin1');
  const little = mark === 'fffe' ? content : Buffer.from(content).swap16();
  return Buffer.from(little.toString('utf16le')).toString('latin1');
}

/** What `line` has in the place of each marker of `masked`. Null if they differ anywhere else. */
function matchLine(masked: string, line: string): Uncovered[] | null {
  const [head = '', ...pieces] = masked.split(AROUND_MARKERS);
  if (pieces.length === 0 || !line.startsWith(head)) return null;
  const found: Uncovered[] = [];
  let at = head.length;
  for (let piece = 0; piece < pieces.length; piece += 2) {
    const [marker = '', after = ''] = pieces.slice(piece, piece + 2);
    const shortest = line.startsWith(marker, at) ? marker.length : MIN_SECRET_LENGTH;
    const end = piece + 2 === pieces.length ? line.length - after.length : line.indexOf(after, at + shortest);
    if (end <= at || !line.startsWith(after, end)) return null;
    const text = line.slice(at, end);
    if (!text.includes(MARKER_START) && !NO_VALUE.test(marker)) found.push({ marker, text });
    at = end + after.length;
  }
  return found;
}

/** Values that hide these texts, plainest first. A value's lines are joined again, so that they keep their markers. */
export function valuesOf(uncovered: readonly Uncovered[]): Secret[] {
  const values = new Map<string, { label: string; depth: number }>();
  const linesByLabel = new Map<string, string[]>();
  for (const { marker, text } of uncovered) {
    const bytes = Buffer.from(text, 'latin1');
    if (!isUtf8(bytes)) continue;
    const [label = '', ...form] = marker.slice(MARKER_START.length, -1).split(':');
    const number = Number(WHOLE_LINE.exec(form.join(':'))?.[1] ?? 0);
    const lines = linesByLabel.get(label) ?? [];
    const value = bytes.toString();
    if (number > 0 && (lines[number - 1] ?? value) === value) {
      lines[number - 1] = value;
      linesByLabel.set(label, lines);
    } else if (!values.has(value)) {
      values.set(value, { label: [label, ...form].join('.'), depth: form.length });
    }
  }
  for (const [label, lines] of linesByLabel) values.set(lines.join('\n'), { label, depth: 0 });
  return [...values]
    .filter(([value]) => isLongEnough(value))
    .sort(([, a], [, b]) => a.depth - b.depth)
    .map(([value, { label }]) => ({ label, value }));
}
