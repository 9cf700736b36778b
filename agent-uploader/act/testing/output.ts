import { stripVTControlCharacters } from 'node:util';
import { MOST } from '../../../shared/format/bounds.ts';
import { MiB } from '../../../shared/limits.ts';
import { createRedactor } from '../../../shared/secrets/redactor.ts';
import type { Workspace } from '../workspace.ts';

const LINES_KEPT = 80;
/** Far more than is kept, so that a value which the kept part begins in the middle of is still found whole. */
const BYTES_HELD = MiB;

const FAILING = /\b(fail(s|ed|ing|ures?)?|\w*(error|exception)s?|panic(ked)?|not ok|assert\w*)\b|[✗✘✕✖×●]|^E {2,}/i;
const HARMLESS = /^\W*(ok|pass(ed)?)\b|^\s*[✓✔√]|\.\.\. ok$|\bPASSED\b|^\W*(fail(ed|ures)?|errors?)\W+0$/i;

/** The end of a command's output. */
export class Tail {
  private readonly chunks: Buffer[] = [];
  private bytes = 0;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    while (this.bytes - (this.chunks[0]?.length ?? 0) > BYTES_HELD) this.bytes -= this.chunks.shift()?.length ?? 0;
  }

  /** Colours go first, since one could split a value, and the cut comes last, since it could halve one. */
  masked({ wording }: Workspace): string {
    const plain = stripVTControlCharacters(Buffer.concat(this.chunks).toString());
    const masked = createRedactor([]).text(wording.text(plain, Infinity));
    const lines = masked.trimEnd().split(/\r?\n/).slice(-LINES_KEPT);
    return lines
      .join('\n')
      .slice(-MOST.prose)
      .replace(/^[\udc00-\udfff]/, '');
  }
}

/** Timings, addresses and a test's place in the order differ from one try to the next. */
function essence(line: string): string {
  return line
    .replace(/\b\d+(\.\d+)? ?(ns|µs|us|ms|s|secs?|seconds)\b|\b0x[0-9a-f]+\b|\[ *\d+%\]/gi, '')
    .replace(/^(\s*not ok) \d+|^\s*\d+\)/, '$1')
    .replace(/\s+/g, ' ')
    .trim();
}

/** The lines of `output` that tell of a failure and were not in `earlier`. */
export function newFailingLines(output: string, earlier: string): string[] {
  const known = new Set(earlier.split('\n').map(essence));
  const failing = output.split('\n').filter((line) => FAILING.test(line) && !HARMLESS.test(line));
  return [...new Set(failing.filter((line) => !known.has(essence(line))))];
}
