import { constants, deflateSync } from 'node:zlib';
import type { ObjectId } from '../ids.ts';
import type { ObjectType } from './object.ts';

/** The bytes of an object's file in a repository. A tree is half ids, which do not repay compressing. */
export function looseObject(type: ObjectType, data: Uint8Array): Buffer {
  const level = type === 'tree' ? constants.Z_NO_COMPRESSION : constants.Z_BEST_SPEED;
  return deflateSync(Buffer.concat([Buffer.from(`${type} ${data.length}\0`), data]), { level });
}

/** Where that file goes, from the `objects` folder. */
export function loosePath(id: ObjectId): string {
  return `${id.slice(0, 2)}/${id.slice(2)}`;
}
