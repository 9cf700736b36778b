import { isBlank } from './match.ts';
import { needlesOf } from './needles.ts';
import { NeedleSearch } from './search.ts';
import { MARKER_START, type Secret } from './secret.ts';
import { type Redactor, redactorOf, type Span } from './spans.ts';

export type { Secret } from './secret.ts';

export interface Masker extends Redactor {
  /** `finds` for one file too large to hold: call the result with each chunk in order. It keeps none of the chunk. */
  chunkScanner(): (chunk: Buffer) => boolean;
}

/** Bounds what a scanner carries over when a file is nearly all blanks. */
const MAX_CARRIED_BLANKS = 1 << 20;
/** Room for what is carried over, so that one window serves a whole file. */
const WINDOW_SLACK = 4096;

/**
 * Hides these values in all their forms. Nothing is prepared until the first use. Files and paths are masked once: one
 * that spells out a marker of these labels gets another marker for it, so that it differs from one that holds the value.
 */
export function createMasker(secrets: readonly Secret[]): Masker {
  let prepared: NeedleSearch | undefined;
  const search = (): NeedleSearch => {
    prepared ??= new NeedleSearch(needlesOf(secrets, { literalMarkers: true }));
    return prepared;
  };
  const redactor = redactorOf((data, firstOnly) => search().spans(data, firstOnly));
  // Metadata is not diffed, and may pass through twice.
  const { text } = redactorOf((data) =>
    search()
      .spans(data)
      .filter((span) => !spellsMarker(data, span)),
  );

  function chunkScanner(): (chunk: Buffer) => boolean {
    let window = Buffer.alloc(0);
    let carried = 0;
    let found = false;
    return (chunk: Buffer): boolean => {
      if (found) return true;
      const length = carried + chunk.length;
      if (length > window.length) window = Buffer.concat([window], length + WINDOW_SLACK);
      chunk.copy(window, carried);
      const data = window.subarray(0, length);
      found = redactor.finds(data);
      // Escaped line breaks can make an occurrence longer than its needle.
      carried = data.copy(window, 0, startOfLast(data, search().longest * 2));
      return found;
    };
  }

  return { ...redactor, text, chunkScanner };
}

function spellsMarker(data: Buffer, { start }: Span): boolean {
  return data.toString('latin1', start, start + MARKER_START.length) === MARKER_START;
}

/** Where the last `count` bytes that are not blank begin. */
function startOfLast(data: Buffer, count: number): number {
  const floor = Math.max(0, data.length - count - MAX_CARRIED_BLANKS);
  let at = data.length;
  for (let left = count; at > floor && left > 0; ) if (!isBlank(data[--at])) left--;
  return at;
}
