import type { ChangedFile } from '../../../shared/api/changes.ts';
import { totalOf } from '../../../shared/format/diffstat.ts';
import { inert, type Output } from '../output.ts';
import { type Cell, type Colour, coloured, diffstatCell, paint, printLine, printRows, words } from './style.ts';

const BAR_WIDTH = 30;
const IN_HUNK: Record<string, Colour> = { '+': 'green', '-': 'red', '\\': 'dim' };

/** Turns a patch, in pieces cut anywhere, into text for a terminal. */
export class PatchPrinter {
  private readonly decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  private unfinished = '';
  private inHunk = false;

  constructor(private readonly colour: boolean) {}

  text(piece: Uint8Array): string {
    const lines = (this.unfinished + this.decoder.decode(piece, { stream: true })).split('\n');
    this.unfinished = lines.pop() ?? '';
    return lines.map((line) => `${this.line(line)}\n`).join('');
  }

  private line(line: string): string {
    // Every line of a hunk begins with its mark, so a removed `-- note` is never taken for a header.
    if (line.startsWith('diff ')) this.inHunk = false;
    if (line.startsWith('@@')) this.inHunk = true;
    const colour = line.startsWith('@@') ? 'cyan' : this.inHunk ? IN_HUNK[line.charAt(0)] : 'bold';
    const text = inert(line.replace(/\r$/, '^M'));
    return this.colour && colour ? paint(colour, text) : text;
  }
}

export function printStat(out: Output, files: readonly ChangedFile[]): void {
  const most = files.reduce((largest, file) => Math.max(largest, file.insertions + file.deletions), 0);
  const bar = (mark: string, lines: number): string =>
    mark.repeat(Math.ceil(lines * Math.min(1, BAR_WIDTH / (most || 1))));
  const rows = files.map(({ path, old_path, binary, insertions, deletions, flags }): Cell[] => [
    old_path === null ? path : `${old_path} => ${path}`,
    [
      `| ${(binary ? 'Bin' : String(insertions + deletions)).padStart(Math.max(3, String(most).length))} `,
      coloured('green', bar('+', insertions)),
      coloured('red', bar('-', deletions)),
    ],
    flags.length > 0 ? coloured('yellow', flags.map(words).join(', ')) : '',
  ]);
  printRows(out, rows, ' ');
  printLine(out, ' ', ...diffstatCell(totalOf(files.map((file) => ({ ...file, files_changed: 1 })))));
}
