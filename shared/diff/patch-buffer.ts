/** Below this, a loop beats a call into native code. */
const SHORT_COPY_BYTES = 48;

/** A buffer that grows as a patch is written to it. */
export class PatchBuffer {
  private bytes = Buffer.allocUnsafe(1024);
  private length = 0;

  /** Paths are quoted before they get here, so all that a patch adds to its lines is ASCII. */
  ascii(text: string): void {
    this.reserve(text.length);
    if (text.length > SHORT_COPY_BYTES) this.length += this.bytes.write(text, this.length, 'latin1');
    else for (let at = 0; at < text.length; at++) this.bytes[this.length++] = text.charCodeAt(at);
  }

  /** One byte, then `source` from `start` to `end`. */
  prefixed(prefix: number, source: Buffer, start: number, end: number): void {
    this.reserve(1 + end - start);
    const { bytes } = this;
    let to = this.length;
    bytes[to++] = prefix;
    if (end - start > SHORT_COPY_BYTES) to += source.copy(bytes, to, start, end);
    else for (let from = start; from < end; from++) bytes[to++] = source[from] as number;
    this.length = to;
  }

  reserve(more: number): void {
    if (this.length + more <= this.bytes.length) return;
    const grown = Buffer.allocUnsafe(Math.max(this.length + more, 2 * this.bytes.length));
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
  }

  toBuffer(): Buffer {
    return this.bytes.subarray(0, this.length);
  }
}
