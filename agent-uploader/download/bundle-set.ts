import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { type IndexedBundle, indexBundle } from '../../shared/git/index-bundle.ts';
import type { GitObject } from '../../shared/git/object.ts';
import { type IndexRecord, ObjectIndex } from '../../shared/git/object-index.ts';
import { PackedObjects } from '../../shared/git/packed-objects.ts';
import type { ListedReader } from '../../shared/git/readers.ts';
import type { ObjectId } from '../../shared/ids.ts';

/** The git objects of bundle files on this disk. It keeps no file open, and hashes each object that it gives. */
export class BundleSet implements ListedReader {
  private readonly files: string[] = [];
  private unmerged: ObjectIndex[] = [];

  /** Checks every byte of it. Of two copies of an object, the one added first is used. */
  async add(file: string): Promise<IndexedBundle> {
    const { size } = statSync(file);
    const indexed = await indexBundle({ size, read: async (offset, length) => readRange(file, offset, length) });
    this.unmerged.push(ObjectIndex.build(this.files.push(file) - 1, indexed.entries));
    return indexed;
  }

  get index(): ObjectIndex {
    if (this.unmerged.length !== 1) this.unmerged = [ObjectIndex.merge(this.unmerged)];
    return this.unmerged[0] as ObjectIndex;
  }

  has(id: ObjectId): boolean {
    return this.reader().has(id);
  }

  read(ids: readonly ObjectId[]): Promise<GitObject[]> {
    return this.reader().read(ids);
  }

  sizes(ids: readonly ObjectId[]): Promise<number[]> {
    return this.reader().sizes(ids);
  }

  /** An object as its pack holds it: a header, then deflated bytes. */
  packed({ bundle, offset, length }: Pick<IndexRecord, 'bundle' | 'offset' | 'length'>): Buffer {
    return readRange(this.files[bundle] as string, offset, length);
  }

  private reader(): PackedObjects {
    return new PackedObjects([this.index], async (bundle, offset, length) => this.packed({ bundle, offset, length }));
  }
}

function readRange(file: string, offset: number, length: number): Buffer {
  const fd = openSync(file, 'r');
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
  } finally {
    closeSync(fd);
  }
}
