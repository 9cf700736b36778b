import { join } from 'node:path';
import type { FileStatus } from '../../shared/diff/change.ts';
import { diffTrees } from '../../shared/diff/diff-trees.ts';
import { MODE } from '../../shared/git/tree.ts';
import { privateGit } from '../git/private.ts';
import { CloneReader } from '../git/reader.ts';
import { parseNumstat } from '../git/records.ts';
import type { Git } from '../git/runner.ts';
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
const NUMSTAT = ['diff-tree', '-r', '-z', '--raw', '--numstat', '--find-renames', `-l${MOST_FOR_RENAMES}`];

function gitOf(run: Run, workTree: Pick<Span['workTree'], 'commonDir'>): Git {
  return privateGit(workTree, join(run.dir, 'git'));
}

export async function readingSpan<T>(
  run: Run,
  { workTree }: { workTree: Pick<Span['workTree'], 'commonDir'> },
  read: (reader: CloneReader) => Promise<T>,
): Promise<T> {
  const reader = new CloneReader(gitOf(run, workTree));
  try {
    return await read(reader);
  } finally {
    reader.close();
  }
}

/** Git counts the lines: in a process that has only just started, the engine would take many times as long. */
export async function summarize(run: Run, spans: readonly Span[]): Promise<ChangeSummary> {
  const summary: ChangeSummary = { files: [], total: 0 };
  const wording = new Wording(recallSecrets(run.vaultFile).secrets);
  for (const { workTree, from, to } of spans.filter(({ from, to }) => from !== to)) {
    const files = parseNumstat(await gitOf(run, workTree).run([...NUMSTAT, from, to]));
    summary.total += files.length;
    for (const { path, oldPath, ...counts } of files.slice(0, FILES_SHOWN - summary.files.length)) {
      const paths = { path: wording.path(path), old_path: oldPath && wording.path(oldPath) };
      summary.files.push({ repository: wording.text(workTree.name, Infinity), ...paths, ...counts });
    }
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
