import { constants, deflateSync } from 'node:zlib';
import type { ObjectId } from '../ids.ts';
import type { ObjectType } from './object.ts';

/** The bytes of an object's file in a repository, compressed as lightly as git's own. */
export function looseObject(type: ObjectType, data: Uint8Array): Buffer {
  return deflateSync(Buffer.concat([Buffer.from(`${type} ${data.length}\0`), data]), { level: constants.Z_BEST_SPEED });
}

/** Where that file goes, from the `objects` folder. */
export function loosePath(id: ObjectId): string {
  return `${id.slice(0, 2)}/${id.slice(2)}`;
}
