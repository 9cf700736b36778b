import { needlesOf } from './needles.ts';
import { privateKeysIn } from './private-keys.ts';
import { NeedleSearch } from './search.ts';
import { marker, type Secret } from './secret.ts';
import { type Credential, tokensIn } from './shapes.ts';
import { type Redactor, redactorOf, type Span } from './spans.ts';

export type { Secret } from './secret.ts';
export type { Redactor } from './spans.ts';

/** Shapes are matched on strings, and a string cannot hold the largest files. */
const WINDOW = 32 << 20;
const WINDOW_OVERLAP = 1 << 16;

/**
 * Hides registered values and well-known credential shapes. Give it whole files. Two credentials of one shape get the
 * same marker, so compare the stored lines and print the redacted ones.
 */
export function createRedactor(registered: readonly Secret[]): Redactor {
  let search: NeedleSearch | undefined;
  return redactorOf((data, firstOnly) => {
    search ??= new NeedleSearch(needlesOf(registered, { literalMarkers: false }));
    return search.spans(data, firstOnly).concat(shapeSpans(data));
  });
}

function shapeSpans(data: Buffer): Span[] {
  const spans: Span[] = [];
  for (let offset = 0; offset < data.length; offset += WINDOW) {
    const text = data.toString('latin1', offset, offset + WINDOW + WINDOW_OVERLAP);
    for (const found of credentialsIn(text)) spans.push(spanOf(found, offset, 1));
    // UTF-16, in either byte order: every second byte, from the first that is not zero.
    const wideStart = /^(?:\xff\xfe|\xfe\xff\0)/.exec(data.toString('latin1', 0, 3))?.[0].length;
    if (wideStart === undefined) continue;
    const narrow = text.slice(wideStart).replace(/(.).?/gs, '$1');
    for (const found of credentialsIn(narrow)) spans.push(spanOf(found, offset + wideStart, 2));
  }
  return spans;
}

function credentialsIn(text: string): Credential[] {
  return tokensIn(text).concat(privateKeysIn(text));
}

function spanOf({ kind, start, end }: Credential, offset: number, width: 1 | 2): Span {
  return {
    start: offset + start * width,
    end: offset + (end - 1) * width + 1,
    rank: Number.MAX_SAFE_INTEGER,
    marker: (): Buffer => Buffer.from(width === 1 ? marker(kind) : [...marker(kind)].join('\0')),
  };
}
