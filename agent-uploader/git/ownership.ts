import { statSync } from 'node:fs';

export interface Owner {
  uid: number;
  gid: number;
}

/** Whose files to make inside `folder` when root works in another user's clone, so that the user can still write there. */
export function foreignOwner(folder: string): Owner | undefined {
  if (process.geteuid?.() !== 0) return undefined;
  const { uid, gid } = statSync(folder);
  return uid === 0 ? undefined : { uid, gid };
}
