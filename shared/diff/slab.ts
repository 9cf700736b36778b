import { KiB } from '../limits.ts';

const SLAB_BYTES = 256 * KiB;
const MAX_CARVED_BYTES = SLAB_BYTES / 8;

// Comparing a small file takes twenty arrays, and making their buffers would take longer than the comparison. So small
// arrays are carved from a shared buffer, as Node's own Buffers are. No byte is handed out twice.
let slab = new ArrayBuffer(0);
let used = 0;

function carve(bytes: number): number {
  if (used + bytes > slab.byteLength) {
    slab = new ArrayBuffer(SLAB_BYTES);
    used = 0;
  }
  const offset = used;
  used += (bytes + 3) & ~3;
  return offset;
}

/** Zeros. */
export function int32s(length: number): Int32Array {
  if (4 * length > MAX_CARVED_BYTES) return new Int32Array(length);
  const offset = carve(4 * length);
  return new Int32Array(slab, offset, length);
}

/** Zeros. */
export function uint8s(length: number): Uint8Array {
  if (length > MAX_CARVED_BYTES) return new Uint8Array(length);
  const offset = carve(length);
  return new Uint8Array(slab, offset, length);
}
