import { sumBy } from '../collections.ts';
import type { Diffstat } from './fields.ts';

export function totalOf(parts: readonly Diffstat[]): Diffstat {
  const sum = (field: keyof Diffstat): number => sumBy(parts, (part) => part[field]);
  return { files_changed: sum('files_changed'), insertions: sum('insertions'), deletions: sum('deletions') };
}
