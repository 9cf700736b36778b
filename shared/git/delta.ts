import { damaged } from './damage.ts';

const COPY = 0x80;
const DEFAULT_COPY_LENGTH = 0x10000;
const MAX_SIZE_BYTES = 7;

class DeltaCursor {
  at = 0;

  constructor(private readonly delta: Buffer) {}

  byte(): number {
    const byte = this.delta[this.at++];
    if (byte === undefined) throw damaged('a delta ends in the middle of an instruction');
    return byte;
  }

  size(): number {
    let size = 0;
    for (let nth = 0; nth < MAX_SIZE_BYTES; nth++) {
      const byte = this.byte();
      size += (byte & 0x7f) * 128 ** nth;
      if (byte < 0x80) return size;
    }
    throw damaged('a delta states an impossible size');
  }

  /** A little-endian number of which only the bytes flagged in `present` are written. */
  sparseNumber(present: number): number {
    let value = 0;
    for (let flags = present, scale = 1; flags > 0; flags >>= 1, scale *= 256) {
      if (flags & 1) value += this.byte() * scale;
    }
    return value;
  }
}

/** The size that a delta says its result has. Check it against a limit before `applyDelta` allocates it. */
export function deltaResultSize(delta: Buffer): number {
  const cursor = new DeltaCursor(delta);
  cursor.size();
  return cursor.size();
}

export function applyDelta(base: Buffer, delta: Buffer, size: number): Buffer {
  const cursor = new DeltaCursor(delta);
  if (cursor.size() !== base.length) throw damaged('a delta was made for a base of another size');
  if (cursor.size() !== size) throw damaged('a delta does not give its stated size');
  const result = Buffer.allocUnsafe(size);
  let written = 0;
  while (cursor.at < delta.length) {
    const instruction = cursor.byte();
    if (instruction === 0) throw damaged('a delta holds a reserved instruction');
    const copies = instruction & COPY;
    const source = copies ? base : delta;
    const start = copies ? cursor.sparseNumber(instruction & 15) : cursor.at;
    const length = copies ? cursor.sparseNumber((instruction >> 4) & 7) || DEFAULT_COPY_LENGTH : instruction;
    if (!copies) cursor.at += length;
    if (start + length > source.length || written + length > size) throw damaged('a delta reaches out of bounds');
    written += source.copy(result, written, start, start + length);
  }
  if (written !== size) throw damaged('a delta does not give its stated size');
  return result;
}
