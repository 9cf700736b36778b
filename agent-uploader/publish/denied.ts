import type { TreeChange } from '../../shared/diff/change.ts';
import { type GitPath, pathToBytes } from '../../shared/git/path.ts';
import { MODE } from '../../shared/git/tree.ts';
import { lookupPath } from '../../shared/git/walk-tree.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { sha256Of } from '../../shared/sha256.ts';
import { createLineNumbers, maskDeniedFile } from '../secrets/denied-file.ts';
import { createDenyList } from '../secrets/deny-list.ts';
import type { PublishedObjects } from './objects.ts';
import type { DeniedVersion, LegState } from './state.ts';

/** Latin-1 keeps one character for each byte. */
const linesOf = (data: Buffer): string[] => data.toString('latin1').split('\n');

/** Hides the uncommitted lines of deny-listed files in one step of a leg, wherever a rename or a copy takes them. */
export class DeniedFiles {
  readonly isListed: (path: string) => boolean;
  /** Versions from before this step. One made in it may itself be the copy, as of `.env.example`. */
  private readonly earlier: Set<string>;
  private readonly hiddenLines = new Map<ObjectId, Set<string>>();

  constructor(
    private readonly leg: LegState,
    private readonly objects: PublishedObjects,
    /** The hidden versions whose paths this step deletes. */
    private readonly departed: ObjectId[],
  ) {
    this.isListed = createDenyList(leg.source.deny);
    this.earlier = new Set(Object.keys(leg.denied));
  }

  /** The hidden version that this file is an exact copy of, or was renamed from and still has half of. */
  async sourceOf({ old, new: now }: TreeChange): Promise<ObjectId | undefined> {
    if (!now || now.mode === MODE.gitlink) return undefined;
    if (this.earlier.has(now.id)) return now.id;
    if (old || this.departed.length === 0) return undefined;
    const lines = new Set(linesOf(await this.objects.content(now.id)));
    for (const version of this.departed) {
      const telling = [...(await this.hiddenLinesOf(version))].filter((line) => line.trim());
      if (telling.length > 0 && telling.filter((line) => lines.has(line)).length * 2 >= telling.length) return version;
    }
    return undefined;
  }

  /** What HEAD held at `path` when the run began. */
  async committedAt(path: GitPath): Promise<ObjectId | null> {
    const entry = this.leg.headTree && (await lookupPath(this.objects.reader, this.leg.headTree, path));
    return entry && entry.mode !== MODE.tree && entry.mode !== MODE.gitlink ? entry.id : null;
  }

  /** A listed file keeps only committed lines. A renamed one keeps its source's markers, so the rename shows. */
  async hideListed(
    file: { id: ObjectId; path: GitPath; content: Buffer; committed: ObjectId | null },
    source: ObjectId | undefined,
  ): Promise<Buffer> {
    const origin = source && this.leg.denied[source];
    const table = origin?.table ?? sha256Of(pathToBytes(file.path)).slice(0, 6);
    const kept = await this.objects.contentIfPresent(file.committed);
    return this.hide(file.id, file.content, kept, { table, committed: file.committed });
  }

  /** Any other file loses only the lines that were hidden in its source. */
  async hideCopied(id: ObjectId, content: Buffer, source: ObjectId): Promise<Buffer> {
    const hidden = await this.hiddenLinesOf(source);
    const lines = linesOf(content);
    if (!lines.some((line) => line.trim() && hidden.has(line))) return content;
    const kept = Buffer.from(lines.filter((line) => !hidden.has(line)).join('\n'), 'latin1');
    const { table } = this.leg.denied[source] as DeniedVersion;
    return this.hide(id, content, kept, { table, committed: await this.objects.writeBlob(kept) });
  }

  private hide(id: ObjectId, content: Buffer, kept: Buffer | undefined, version: DeniedVersion): Buffer {
    const numbers = this.leg.lineNumbers[version.table] ?? createLineNumbers(version.table);
    this.leg.lineNumbers[version.table] = numbers;
    const numbered = maskDeniedFile(content, kept, numbers);
    if (numbered.equals(content)) return content;
    this.leg.denied[id] ??= version;
    return numbered;
  }

  private async hiddenLinesOf(version: ObjectId): Promise<Set<string>> {
    let hidden = this.hiddenLines.get(version);
    if (!hidden) {
      const committed = await this.objects.contentIfPresent(this.leg.denied[version]?.committed ?? null);
      const kept = new Set(committed && linesOf(committed));
      hidden = new Set(linesOf(await this.objects.content(version)).filter((line) => !kept.has(line)));
      this.hiddenLines.set(version, hidden);
    }
    return hidden;
  }
}
