import type { ChangedFile } from '../../shared/api/changes.ts';
import type { FileChange } from '../../shared/diff/change.ts';
import { diffTrees } from '../../shared/diff/diff-trees.ts';
import { detectRenames } from '../../shared/diff/renames.ts';
import { writePatch } from '../../shared/diff/write-patch.ts';
import type { ObjectReader } from '../../shared/git/object.ts';
import type { ObjectId } from '../../shared/ids.ts';
import type { Annotation, ObservedChange } from '../../shared/review/assess.ts';
import { Lens } from '../../shared/review/lens.ts';
import { filesUnder, presentFiles } from '../../shared/review/present-files.ts';
import { filesBetween } from '../../shared/run/changed-files.ts';
import { createRedactor } from '../../shared/secrets/redactor.ts';
import type { Change, PatchStyle } from './source.ts';

/** Published trees have their values masked already. This hides credential shapes, as the service does. */
export const LOCAL_LENS = new Lens(createRedactor([]));

export interface PublishedTrees {
  objects: ObjectReader;
  from: ObjectId;
  to: ObjectId;
  annotate(change: ObservedChange): Annotation;
}

export function localChange(open: () => Promise<PublishedTrees>, style: PatchStyle): Pick<Change, 'files' | 'patch'> {
  const wanted = <File extends FileChange>(files: File[]): File[] => filesUnder(LOCAL_LENS, files, style.path);
  return {
    async files() {
      const { objects, from, to, annotate } = await open();
      const changed = wanted(await filesBetween(objects, from, to));
      const files: ChangedFile[] = [];
      for await (const file of presentFiles(LOCAL_LENS, objects, changed, annotate)) files.push(file);
      return files;
    },
    async *patch() {
      const { objects, from, to } = await open();
      const changed = wanted(await detectRenames(objects, await diffTrees(objects, from, to)));
      yield* writePatch(objects, changed, { ...style, redactor: LOCAL_LENS.redactor });
    },
  };
}
