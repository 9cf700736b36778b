import { type GitObject, type ObjectType, objectId } from '../../shared/git/object.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { MiB } from '../../shared/limits.ts';
import type { CloneReader } from '../git/reader.ts';
import type { ObjectWriter } from '../git/writer.ts';

const BATCH = { objects: 2000, bytes: 16 * MiB };
/** Below this, writing a loose copy of a packed object costs less than asking git. */
const WORTH_ASKING = { objects: 64, bytes: MiB };

/** Adds objects to the clone in batches, leaving out those that it has. */
export class ObjectSink {
  private readonly waiting = new Map<ObjectId, GitObject>();
  private waitingBytes = 0;

  constructor(
    private readonly reader: CloneReader,
    private readonly writer: ObjectWriter,
  ) {}

  async add(type: ObjectType, data: Buffer): Promise<ObjectId> {
    const id = this.addSmall(type, data);
    if (this.waiting.size >= BATCH.objects || this.waitingBytes >= BATCH.bytes) await this.writeBatch();
    return id;
  }

  /** For objects so small that any number of them can wait in memory. */
  addSmall(type: ObjectType, data: Buffer, id: ObjectId = objectId(type, data)): ObjectId {
    this.waiting.set(id, { type, data });
    this.waitingBytes += data.length;
    return id;
  }

  /** Gives the id of what was stored, which is not `expected` if the content changed since it was hashed. */
  async addLarge(expected: ObjectId, size: number, content: AsyncIterable<Buffer>): Promise<ObjectId> {
    const absent = await this.reader.absent([expected]);
    return absent.size > 0 ? this.writer.writeBlobStream(size, content) : expected;
  }

  /** Returns once everything added is safe on disk. */
  async flush(): Promise<void> {
    await this.writeBatch();
    await this.writer.flush();
  }

  private async writeBatch(): Promise<void> {
    const batch = new Map(this.waiting);
    const ask = batch.size >= WORTH_ASKING.objects || this.waitingBytes >= WORTH_ASKING.bytes;
    this.waiting.clear();
    this.waitingBytes = 0;
    const absent = ask ? await this.reader.absent([...batch.keys()]) : batch;
    for (const [id, { type, data }] of batch) if (absent.has(id)) await this.writer.write(type, data, id);
  }
}
