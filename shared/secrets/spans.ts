import { type GitPath, pathFromBytes, pathToBytes } from '../git/path.ts';

/** Bytes to replace. They lie within one line. */
export interface Span {
  readonly start: number;
  readonly end: number;
  /** Of two spans over the same bytes, the lower rank is used. */
  readonly rank: number;
  /** The marker for what is left once an earlier span has covered the first `covered` bytes. */
  marker(covered: number): Buffer;
}

/** Replaces secrets with markers. Line breaks are never touched: line N of a result is line N of its input. */
export interface Redactor {
  finds(content: Buffer): boolean;
  /** The same Buffer when nothing is found. */
  content(content: Buffer): Buffer;
  /** Any text, a `GitPath` included. */
  text(text: string): string;
  /** `text` for a whole path. A secret that spans a `/` becomes one name, so never mask a path name by name. */
  path(path: GitPath): GitPath;
}

export function redactorOf(spansIn: (data: Buffer, firstOnly: boolean) => Span[]): Redactor {
  const content = (data: Buffer): Buffer => replaceSpans(data, spansIn(data, false));
  const text = (original: string): string => {
    const bytes = pathToBytes(original);
    const replaced = content(bytes);
    return replaced === bytes ? original : pathFromBytes(replaced);
  };
  return {
    finds: (data: Buffer): boolean => spansIn(data, true).length > 0,
    content,
    text,
    path: (path: GitPath): GitPath => text(path) as GitPath,
  };
}

function replaceSpans(data: Buffer, spans: Span[]): Buffer {
  if (spans.length === 0) return data;
  spans.sort((a, b) => a.start - b.start || b.end - a.end || a.rank - b.rank);
  const pieces: Buffer[] = [];
  let done = 0;
  for (const span of spans) {
    if (span.end <= done) continue;
    if (span.start > done) pieces.push(data.subarray(done, span.start));
    pieces.push(span.marker(Math.max(0, done - span.start)));
    done = span.end;
  }
  pieces.push(data.subarray(done));
  return Buffer.concat(pieces);
}
