import { isSameEntry, type TreeChange } from '../diff/change.ts';
import { countChanges } from '../diff/count-changes.ts';
import type { ObjectReader } from '../git/object.ts';
import type { Entry } from '../git/tree.ts';
import type { ObjectId } from '../ids.ts';
import type { Checkpoint, Repository } from './timeline.ts';

/** Objects that were the same on disk, and differ only because their machines masked different values. */
export type Twins = ReadonlyMap<ObjectId, ReadonlySet<ObjectId>>;

/** Each object's twins, itself among them. Within one leg there are none: it is masked in one way. */
export function twinsBetween({ trees, legs }: Repository, from: Checkpoint, to: Checkpoint): Twins {
  const twins = new Map<ObjectId, Set<ObjectId>>();
  if (from.leg === to.leg) return twins;
  // A leg that was published again has taken its objects with it.
  const served = trees.flatMap((tree) => tree.twins ?? []).filter(({ leg }) => legs.some(({ id }) => id === leg));
  for (const { ids } of served) {
    const all = new Set(ids.flatMap((id) => [...(twins.get(id) ?? [id])]));
    for (const id of all) twins.set(id, all);
  }
  return twins;
}

export function areTwins(twins: Twins, one: ObjectId, other: ObjectId): boolean {
  return twins.get(one)?.has(other) ?? false;
}

export function isOnlyMasking(twins: Twins, { old, new: now }: TreeChange): boolean {
  return old !== null && old.mode === now?.mode && areTwins(twins, old.id, now.id);
}

/** The same changes, less what masking alone made different. A twin is as true a side of a diff as the blob itself. */
export async function withoutMaskingChanges(
  reader: ObjectReader,
  changes: TreeChange[],
  twins: Twins,
): Promise<TreeChange[]> {
  if (twins.size === 0) return changes;
  const added = new Set(changes.flatMap(({ old, new: now }) => (!old && now ? [now.id] : [])));
  const twinsOf = (entry: Entry): Entry[] => [...(twins.get(entry.id) ?? [])].map((id) => ({ ...entry, id }));

  async function closest(change: TreeChange): Promise<TreeChange> {
    const { old, new: now } = change;
    // So that a moved file is an exact rename.
    if (old && !now) return { ...change, old: twinsOf(old).find(({ id }) => added.has(id)) ?? old };
    if (!old || !now) return change;
    if (areTwins(twins, old.id, now.id)) return { ...change, old: { ...old, id: now.id } };
    const choices = [
      change,
      ...twinsOf(old).map((twin) => ({ ...change, old: twin })),
      ...twinsOf(now).map((twin) => ({ ...change, new: twin })),
    ];
    if (choices.length === 1) return change;
    const files = choices.map((choice) => ({
      ...choice,
      status: 'modified' as const,
      oldPath: null,
      similarity: null,
    }));
    const lines = (await countChanges(reader, files)).map(({ insertions, deletions }) => insertions + deletions);
    return choices[lines.indexOf(Math.min(...lines))] as TreeChange;
  }

  const kept: TreeChange[] = [];
  for (const change of changes) kept.push(await closest(change));
  return kept.filter((change) => !isSameEntry(change.old, change.new));
}
