import { MARKER_PATTERN, MIN_SECRET_LENGTH } from '../../shared/secrets/secret.ts';

const MARKERS = new RegExp(`(${MARKER_PATTERN.source})`);

/** Latin-1 keeps one character for each byte. */
export const linesOf = (data: Buffer): string[] => data.toString('latin1').split('\n');

/** The text under each marker of `after`, where the text between the markers shows it. */
function* hiddenSpans(before: string, after: string): Generator<[text: string, marker: string]> {
  const pieces = after.split(MARKERS);
  let at = pieces[0]?.length ?? 0;
  for (let piece = 1; piece < pieces.length; piece += 2) {
    const following = pieces[piece + 1] ?? '';
    const isLast = piece + 2 === pieces.length;
    const end = isLast ? before.length - following.length : before.indexOf(following, at + MIN_SECRET_LENGTH);
    if (end < 0 || (!isLast && following === '')) return;
    if (end - at >= MIN_SECRET_LENGTH) yield [before.slice(at, end), pieces[piece] as string];
    at = end + following.length;
  }
}

/** What values that are now forgotten once masked, learnt from pairs of texts before and after. It is never stored. */
export class Precedents {
  private readonly lines = new Map<string, string>();
  private readonly spans = new Map<string, string>();
  /** Every line in `lines` holds one of these. */
  private readonly needles = new Set<string>();

  get isEmpty(): boolean {
    return this.lines.size === 0;
  }

  learn(before: Buffer, after: Buffer): void {
    const masked = linesOf(after);
    for (const [at, line] of linesOf(before).entries()) {
      const replacement = masked[at];
      if (replacement === undefined || replacement === line) continue;
      this.lines.set(line, replacement);
      const spans = [...hiddenSpans(line, replacement)];
      for (const [text, marker] of spans) this.spans.set(text, marker);
      for (const needle of spans.length > 0 ? spans.map(([text]) => text) : [line]) this.needles.add(needle);
    }
  }

  finds(data: Buffer): boolean {
    for (const needle of this.needles) if (data.includes(needle, 0, 'latin1')) return true;
    return false;
  }

  /**
   * Finishes `masked`, which is `original` with the values at hand masked. `remask` applies those to a line that was
   * masked before.
   */
  apply(original: Buffer, masked: Buffer, remask: (line: Buffer) => Buffer): Buffer {
    if (!this.finds(original)) return masked;
    const originals = linesOf(original);
    const longestFirst = [...this.spans].sort(([a], [b]) => b.length - a.length);
    const lines = linesOf(masked).map((line, at) => {
      const known = this.lines.get(originals[at] as string);
      if (known !== undefined) return remask(Buffer.from(known, 'latin1')).toString('latin1');
      return longestFirst.reduce((text, [span, marker]) => text.replaceAll(span, marker), line);
    });
    const result = Buffer.from(lines.join('\n'), 'latin1');
    return result.equals(original) ? original : result;
  }
}
