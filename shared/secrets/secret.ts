/** A value to hide, and the name under which its markers appear. */
export interface Secret {
  readonly label: string;
  readonly value: string;
}

/** Shorter values occur in ordinary text, where a marker would damage the diff and give the value away. */
export const MIN_SECRET_LENGTH = 8;

export const MARKER_START = '[REDACTED:';

/** One whole marker. */
export const MARKER_PATTERN = /\[REDACTED:[\w.~:-]+\]/;

export function isLongEnough(value: string): boolean {
  return value.trim().length >= MIN_SECRET_LENGTH;
}

/** `name`, or the first of `name~2`, `name~3`… that is not taken. */
export function freeLabel(name: string, taken: ReadonlySet<string>): string {
  let label = name;
  for (let count = 2; taken.has(label); count++) label = `${name}~${count}`;
  return label;
}

/** Keeps a label from ending its marker, its line or a path's name. */
export function markerSafe(label: string): string {
  return label.replace(/[^\w.~-]/gu, '_');
}

export function marker(...parts: string[]): string {
  return `${MARKER_START}${parts.filter(Boolean).join(':')}]`;
}

/** Whether `content` has a marker, in UTF-8 or UTF-16. Such a file must never be written over a real one. */
export function hasMarker(content: Buffer): boolean {
  return content.includes(MARKER_START) || content.includes([...MARKER_START].join('\0'));
}
