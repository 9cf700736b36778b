/** Keeps the most recently used buffers up to a total size, and always the latest one. */
export class ByteCache<Key> {
  private readonly buffers = new Map<Key, Buffer>();
  private bytes = 0;

  constructor(private readonly maxBytes: number) {}

  get(key: Key): Buffer | undefined {
    const buffer = this.buffers.get(key);
    if (buffer && this.buffers.delete(key)) this.buffers.set(key, buffer);
    return buffer;
  }

  set(key: Key, buffer: Buffer): void {
    this.delete(key);
    this.buffers.set(key, buffer);
    this.bytes += buffer.length;
    if (this.bytes <= this.maxBytes) return;
    for (const oldest of this.buffers.keys()) {
      if (this.bytes <= this.maxBytes || oldest === key) return;
      this.delete(oldest);
    }
  }

  delete(key: Key): void {
    this.bytes -= this.buffers.get(key)?.length ?? 0;
    this.buffers.delete(key);
  }
}
