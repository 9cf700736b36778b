import { objectId } from '../../shared/git/object.ts';
import { type GitPath, latin1Of } from '../../shared/git/path.ts';
import { type Entry, isRegularFile, MODE } from '../../shared/git/tree.ts';
import type { ObjectId } from '../../shared/ids.ts';
import type { FolderRecord, FolderRecords } from './cache.ts';
import { baseName, diskPath, NO_STAMP, parentPath, ROOT, settledStamp } from './disk.ts';
import { modeOf } from './examine.ts';
import { noteMode } from './private-modes.ts';
import { readContent } from './read-file.ts';
import type { Session } from './session.ts';
import { withAncestors } from './stale.ts';

const ID_BYTES = 20;
const MODE_BYTES = 6;

/**
 * The short way for the commonest change, a file rewritten in place: its id is replaced in the trees above it, and no
 * folder is listed. Updates `records`, and adds to `stale` the folder of each file that is not that simple.
 */
export async function touchUp(
  session: Session,
  records: FolderRecords,
  files: readonly GitPath[],
  stale: Set<GitPath>,
): Promise<void> {
  const { workTree, options, now, reader, sink } = session;
  const leaveToSurvey = (path: GitPath): void => {
    for (const folder of withAncestors([parentPath(path)])) stale.add(folder);
  };
  for (const path of files) if (!isOrdinary(records.get(parentPath(path)), path)) leaveToSurvey(path);
  const simple = files.filter((path) => !stale.has(parentPath(path)));
  const folders = [...withAncestors(simple.map(parentPath))].filter((folder) => !stale.has(folder));
  const objects = await reader.read(folders.map((folder) => records.get(folder)?.entry?.id as ObjectId));
  const trees = new Map(folders.map((folder, at) => [folder, objects[at]?.data as Buffer]));

  for (const path of simple) {
    const [tree, name] = [trees.get(parentPath(path)) as Buffer, baseName(path)];
    const slot = findEntry(tree, name);
    const fits = (size: number): boolean => size <= options.maxFileBytes;
    const content = slot?.isFile ? await readContent(diskPath(workTree.root, path), sink, fits) : 'absent';
    if (!slot || typeof content === 'string' || !content.stats.isFile() || !fits(Number(content.stats.size))) {
      leaveToSurvey(path);
      continue;
    }
    overwrite(tree, slot, { mode: modeOf(content.stats), id: content.id });
    const record = records.get(parentPath(path)) as FolderRecord;
    const stamp = content.steady ? settledStamp(content.stats, now) : NO_STAMP;
    noteMode(record, name, content.stats);
    const others = record.watched?.filter((file) => file.name !== name) ?? [];
    record.watched = [...others, { name, stamp, id: content.id, plain: true }];
  }

  for (const folder of folders.sort((a, b) => b.length - a.length)) {
    const [tree, record] = [trees.get(folder) as Buffer, records.get(folder) as FolderRecord];
    const id = objectId('tree', tree);
    if (id === record.entry?.id) continue;
    record.entry = { mode: MODE.tree, id: sink.addSmall('tree', tree, id) };
    const parent = folder === ROOT ? undefined : trees.get(parentPath(folder));
    if (parent) overwrite(parent, findEntry(parent, baseName(folder)) as Slot, record.entry);
  }
}

function isOrdinary(record: FolderRecord | undefined, path: GitPath): boolean {
  return record?.entry?.mode === MODE.tree && !record.uncovered && !record.omitted?.some((one) => one.path === path);
}

interface Slot {
  modeAt: number;
  idAt: number;
  isFile: boolean;
}

function findEntry(tree: Buffer, name: GitPath): Slot | undefined {
  const [text, wanted] = [tree.toString('latin1'), latin1Of(name)];
  for (let modeAt = 0; modeAt < text.length; ) {
    const nameAt = text.indexOf(' ', modeAt) + 1;
    const idAt = text.indexOf('\0', nameAt) + 1;
    if (idAt - nameAt === wanted.length + 1 && text.startsWith(wanted, nameAt)) {
      return { modeAt, idAt, isFile: isRegularFile(text.slice(modeAt, nameAt - 1) as Entry['mode']) };
    }
    modeAt = idAt + ID_BYTES;
  }
  return undefined;
}

function overwrite(tree: Buffer, { modeAt, idAt, isFile }: Slot, { mode, id }: Entry): void {
  if (isFile) tree.write(mode, modeAt, MODE_BYTES, 'latin1');
  tree.write(id, idAt, ID_BYTES, 'hex');
}
