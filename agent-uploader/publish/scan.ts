import { type Entry, MODE } from '../../shared/git/tree.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { createMasker, type Masker } from '../../shared/secrets/masker.ts';
import type { Secret } from '../../shared/secrets/secret.ts';
import { LARGE_BLOB_BYTES, type PublishedObjects } from './objects.ts';

export interface Watch {
  signal?: AbortSignal | undefined;
  /** Bytes of the tree that is being scanned. */
  onScan?: ((done: number, total: number) => void) | undefined;
}

export interface Findings {
  /** Blobs that may hold a value. */
  suspects: Set<ObjectId>;
  /** Blobs that the clone lacks. */
  absent: Set<ObjectId>;
}

export function blobsOf(entries: Iterable<Entry | null>): ObjectId[] {
  const ids = new Set<ObjectId>();
  for (const entry of entries) if (entry && entry.mode !== MODE.gitlink) ids.add(entry.id);
  return [...ids];
}

/** Looks through blobs for values, holding no more than a few megabytes of them at once. */
export class Scanner {
  readonly masker: Masker;

  constructor(
    readonly secrets: readonly Secret[],
    readonly watch: Watch,
  ) {
    this.masker = createMasker(secrets);
  }

  async scan(objects: PublishedObjects, ids: readonly ObjectId[]): Promise<Findings> {
    const findings: Findings = { suspects: new Set(), absent: new Set() };
    const small: ObjectId[] = [];
    const large: [ObjectId, number][] = [];
    let total = 0;
    for (const [at, size] of (await objects.reader.sizesIfPresent(ids)).entries()) {
      const id = ids[at] as ObjectId;
      if (size === null) findings.absent.add(id);
      else if (size > LARGE_BLOB_BYTES) large.push([id, size]);
      else small.push(id);
      total += size ?? 0;
    }
    if (this.secrets.length === 0) return findings;

    let done = 0;
    const advance = (bytes: number): void => {
      this.watch.signal?.throwIfAborted();
      done += bytes;
      this.watch.onScan?.(done, total);
    };
    for await (const { id, data } of objects.reader.stream(small)) {
      if (this.masker.finds(data)) findings.suspects.add(id);
      advance(data.length);
    }
    for (const [id, size] of large) {
      if (await this.scanLarge(objects, id)) findings.suspects.add(id);
      advance(size);
    }
    return findings;
  }

  private async scanLarge(objects: PublishedObjects, id: ObjectId): Promise<boolean> {
    const finds = this.masker.chunkScanner();
    for await (const chunk of objects.git.stream(['cat-file', 'blob', id])) {
      this.watch.signal?.throwIfAborted();
      if (finds(chunk)) return true;
    }
    return false;
  }
}
