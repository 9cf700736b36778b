import { type Form, formsOf } from './forms.ts';
import { partsOf } from './parts.ts';
import { freeLabel, isLongEnough, MARKER_START, MIN_SECRET_LENGTH, marker, markerSafe, type Secret } from './secret.ts';

/** Bytes to look for. Its name stands for these bytes and no others, which keeps different lines different. */
export interface Needle {
  /** Where two needles cover the same bytes, the lower rank names them. */
  readonly rank: number;
  readonly name: string;
  readonly bytes: Buffer;
  /** Whether line breaks may interrupt it. */
  readonly wraps: boolean;
  /** As in `Form`; empty where there are none. */
  readonly before: string;
  readonly after: string;
  /** How its marker is written. */
  readonly encoding: 'ascii' | 'utf16' | 'utf16le' | 'utf16be';
}

type NamedForm = Form & { readonly label: string };

/** The needles of these values, in an order that does not depend on the order of distinct labels. */
export function needlesOf(secrets: readonly Secret[], options: { literalMarkers: boolean }): Needle[] {
  const labelled = withDistinctLabels(secrets);
  const parts = labelled
    .flatMap(({ label, value }) => partsOf(value).map((part) => ({ ...part, label })))
    .sort((a, b) => Number(a.joined ?? 0) - Number(b.joined ?? 0) || a.name.length - b.name.length);
  const forms: NamedForm[] = parts.flatMap(({ label, name, text, joined }) =>
    (joined ? [{ name: 'joined', text, wraps: true }] : formsOf(text)).map((form) => ({
      ...form,
      label: [label, ...name].join(':'),
    })),
  );
  if (options.literalMarkers) forms.push(...labelled.flatMap(({ label }) => literalMarkers(label)));

  const needles: Needle[] = [];
  const seen = new Set<string>();
  for (const { label, name: form, text, wraps = false, before = '', after = '' } of forms) {
    const key = `${before} ${after} ${text}`;
    // The lines of a multi-line text are needles of their own, so that every line break stays where it is.
    if (text.length < MIN_SECRET_LENGTH || seen.has(key) || /[\r\n]/.test(text)) continue;
    const name = form ? `${label}:${form}` : label;
    seen.add(key);
    needles.push({ rank: needles.length, name, bytes: Buffer.from(text), wraps, before, after, encoding: 'ascii' });
    const bareKey = `  ${text}`;
    const isNewText = key === bareKey || !seen.has(bareKey);
    seen.add(bareKey);
    for (const [encoding, bytes] of isNewText ? wideSpellings(text) : []) {
      needles.push({ rank: needles.length, name, bytes, wraps: false, before: '', after: '', encoding });
    }
  }
  return needles;
}

function withDistinctLabels(secrets: readonly Secret[]): Secret[] {
  const taken = new Set<string>();
  return secrets
    .filter(({ value }) => isLongEnough(value))
    .map(({ label: name, value }) => {
      const label = freeLabel(markerSafe(name) || 'secret', taken);
      taken.add(label);
      return { label, value };
    })
    .sort((a, b) => (a.label < b.label ? -1 : 1));
}

/** A file that spells out a marker must not read the same as one that holds the value. */
function literalMarkers(label: string): NamedForm[] {
  return [
    { label, name: 'literal', text: marker(label) },
    { label, name: 'literal-start', text: `${MARKER_START}${label}:` },
  ];
}

function wideSpellings(text: string): [Needle['encoding'], Buffer][] {
  const little = Buffer.from(text, 'utf16le');
  // Without its last zero, Latin text is the same bytes in both byte orders.
  if (!/[\u0100-\uffff]/.test(text)) return [['utf16', little.subarray(0, -1)]];
  return [
    ['utf16le', little],
    ['utf16be', Buffer.from(little).swap16()],
  ];
}

export function encodeMarker(text: string, encoding: Needle['encoding']): Buffer {
  if (encoding === 'ascii') return Buffer.from(text);
  const little = Buffer.from(text, 'utf16le');
  return encoding === 'utf16' ? little.subarray(0, -1) : encoding === 'utf16be' ? little.swap16() : little;
}
