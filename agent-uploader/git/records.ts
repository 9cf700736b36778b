import { type GitPath, pathFromBytes, pathToBytes } from '../../shared/git/path.ts';
import type { Entry, Mode } from '../../shared/git/tree.ts';
import type { ObjectId } from '../../shared/ids.ts';

/** The fields of a command's `-z` output. */
export function splitRecords(output: Buffer): GitPath[] {
  return pathFromBytes(output).split('\0').slice(0, -1) as GitPath[];
}

/** Paths as input for a command's `-z --stdin`. */
export function joinRecords(paths: readonly string[]): Buffer {
  return pathToBytes(paths.map((path) => `${path}\0`).join(''));
}

export interface RawChange {
  path: GitPath;
  before: Entry | null;
  after: Entry | null;
}

/** The output of `diff-tree` or `diff-files` with `--raw -z --no-renames`. */
export function parseRawChanges(output: Buffer): RawChange[] {
  const fields = splitRecords(output);
  const changes: RawChange[] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const [modeBefore, modeAfter, idBefore, idAfter] = (fields[at] as string).slice(1).split(' ');
    changes.push({
      path: fields[at + 1] as GitPath,
      before: side(modeBefore, idBefore),
      after: side(modeAfter, idAfter),
    });
  }
  return changes;
}

function side(mode: string | undefined, id: string | undefined): Entry | null {
  return mode === '000000' ? null : { mode: mode as Mode, id: id as ObjectId };
}
