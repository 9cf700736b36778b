import { createRedactor } from '../secrets/redactor.ts';
import { contentFlags } from './content-flags.ts';
import type { ContentFlag } from './vocabulary.ts';

const SHAPES = createRedactor([]);

/** All that a file's two sides tell. A credential that nobody named was uploaded as it is, so it must not go unnoticed. */
export function blobFlags(before: Buffer | null, after: Buffer | null): ContentFlag[] {
  const flags = contentFlags(before, after);
  return after && SHAPES.finds(after) ? [...flags, 'masked_secret'] : flags;
}
