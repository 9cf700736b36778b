import { join } from 'node:path';
import type { FileStatus } from '../../shared/diff/change.ts';
import { countChanges } from '../../shared/diff/count-changes.ts';
import { diffTrees } from '../../shared/diff/diff-trees.ts';
import { detectRenames } from '../../shared/diff/renames.ts';
import { MODE } from '../../shared/git/tree.ts';
import { privateGit } from '../git/private.ts';
import { CloneReader } from '../git/reader.ts';
import { recallSecrets } from '../secrets/vault.ts';
import type { Run } from '../state/run.ts';
import type { Span } from './tasks.ts';
import { Wording } from './wording.ts';

export interface ChangedFile {
  repository: string;
  /** Masked. */
  path: string;
  old_path: string | null;
  status: FileStatus;
  insertions: number;
  deletions: number;
  binary: boolean;
}

/** A task's first few changed files, and how many there are in all. */
export interface ChangeSummary {
  files: ChangedFile[];
  total: number;
}

const FILES_SHOWN = 5;
/** Looking for renames among more files than this would hold the agent up. */
const MOST_FOR_RENAMES = 50;

export async function readingSpan<T>(
  run: Run,
  { workTree }: { workTree: Pick<Span['workTree'], 'commonDir'> },
  read: (reader: CloneReader) => Promise<T>,
): Promise<T> {
  const reader = new CloneReader(privateGit(workTree, join(run.dir, 'git')));
  try {
    return await read(reader);
  } finally {
    reader.close();
  }
}

export async function summarize(run: Run, spans: readonly Span[]): Promise<ChangeSummary> {
  const summary: ChangeSummary = { files: [], total: 0 };
  const wording = new Wording(recallSecrets(run.vaultFile).secrets);
  for (const span of spans.filter(({ from, to }) => from !== to)) {
    await readingSpan(run, span, async (reader) => {
      const changes = await diffTrees(reader, span.from, span.to);
      const examined = changes.slice(0, changes.length > MOST_FOR_RENAMES ? FILES_SHOWN : undefined);
      const files = await detectRenames(reader, examined);
      summary.total += files.length + changes.length - examined.length;
      for (const file of await countChanges(reader, files.slice(0, FILES_SHOWN - summary.files.length))) {
        const { status, insertions, deletions, binary } = file;
        const paths = { path: wording.path(file.path), old_path: file.oldPath && wording.path(file.oldPath) };
        summary.files.push({ repository: span.workTree.name, ...paths, status, insertions, deletions, binary });
      }
    });
  }
  return summary;
}

/** The size of the files that are new or changed at the end of a span. */
export function changedBytes(run: Run, span: Span): Promise<number> {
  return readingSpan(run, span, async (reader) => {
    const entries = (await diffTrees(reader, span.from, span.to)).flatMap((change) => change.new ?? []);
    const sizes = await reader.sizesIfPresent(entries.filter(({ mode }) => mode !== MODE.gitlink).map(({ id }) => id));
    return sizes.reduce<number>((sum, size) => sum + (size ?? 0), 0);
  });
}
