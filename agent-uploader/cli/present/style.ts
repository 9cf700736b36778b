import type { Diffstat } from '../../../shared/format/fields.ts';
import { inertLine, type Output } from '../output.ts';

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

export type Colour = keyof typeof CODES;

/** Plain text, or text in one colour. Either is made inert as it is printed. */
export type Span = string | { text: string; colour: Colour };
export type Cell = Span | Span[];

export const coloured = (colour: Colour | undefined, text: string): Span => (colour ? { text, colour } : text);

/** `text` must be inert already. */
export const paint = (colour: Colour, text: string): string => `\x1b[${CODES[colour]}m${text}\x1b[m`;

function render(cell: Cell, colour: boolean): string {
  const spans = [cell].flat().map((span) => {
    if (typeof span === 'string') return inertLine(span);
    return colour ? paint(span.colour, inertLine(span.text)) : inertLine(span.text);
  });
  return spans.join('');
}

export function printLine(out: Output, ...spans: Span[]): void {
  out.raw(`${render(spans, out.colour)}\n`);
}

/** In aligned columns. One very long cell pushes only its own row out of line. */
export function printRows(out: Output, rows: Cell[][], indent = ''): void {
  const width = (cell: Cell): number => [...render(cell, false)].length;
  const widths: number[] = [];
  for (const row of rows) {
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, Math.min(width(cell), 60));
  }
  for (const row of rows) {
    const cells = row.map(
      (cell, at) => render(cell, out.colour) + ' '.repeat(Math.max(0, (widths[at] ?? 0) - width(cell))),
    );
    out.raw(`${`${indent}${cells.join('  ')}`.trimEnd()}\n`);
  }
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const words = (name: string): string => name.replaceAll('_', ' ');

/** In UTC, to the minute. */
export const shortTime = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 16)}Z`;

export function diffstatCell({ files_changed, insertions, deletions }: Diffstat): Span[] {
  if (files_changed === 0) return [coloured('dim', 'no changes')];
  return [
    `${counted(files_changed, 'file')} · `,
    coloured('green', `+${insertions}`),
    ' ',
    coloured('red', `−${deletions}`),
  ];
}

/** The first line, as much of it as fits in a column. */
export function gist(text: string | null, most = 60): string {
  const [line = '', ...more] = (text ?? '').trim().split(/\r?\n/);
  const characters = [...line];
  return characters.length > most || more.length > 0 ? `${characters.slice(0, most - 1).join('')}…` : line;
}
