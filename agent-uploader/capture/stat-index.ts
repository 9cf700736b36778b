import { createHash } from 'node:crypto';
import type { BigIntStats } from 'node:fs';
import { type GitPath, latin1Of, pathFromBytes } from '../../shared/git/path.ts';
import type { Entry } from '../../shared/git/tree.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { parseRawChanges, type RawChange } from '../git/records.ts';
import type { Git } from '../git/runner.ts';
import { CLOCK_TICK_NS, SECOND_NS, settlesAt } from './disk.ts';

/** A file had this content when it had this stamp. */
export interface Sighting {
  stamp: string;
  id: ObjectId;
}

const HEADER_BYTES = 12;
const FIXED_BYTES = 62;
const CHECKSUM_BYTES = 20;
const LONGEST_COUNTED_NAME = 0xfff;

/**
 * A private index file, written once, with which git compares every file's stat data on several threads. It has no
 * flags, and its ids are those of raw bytes.
 */
export class StatIndexBuilder {
  /** Each entry's path as Latin-1, a NUL, and where its fixed part is: sorted as text, they are in git's order. */
  private readonly keys: string[] = [];
  private fixedParts = Buffer.allocUnsafe(1024 * FIXED_BYTES);
  private length = HEADER_BYTES;

  constructor(private readonly now: bigint) {}

  /** Git compares whole seconds, so a file from the current second is refused: a change to it could go unseen. */
  add(path: GitPath, { mode, id }: Entry, { ctimeNs, mtimeNs, dev, ino, uid, gid, size }: BigIntStats): boolean {
    if (!isFromEarlierSecond(ctimeNs, this.now)) return false;
    const start = this.keys.length * FIXED_BYTES;
    if (start === this.fixedParts.length) this.fixedParts = Buffer.concat([this.fixedParts], start * 2);
    const times = [ctimeNs / SECOND_NS, ctimeNs % SECOND_NS, mtimeNs / SECOND_NS, mtimeNs % SECOND_NS];
    const name = latin1Of(path);
    const bytes = this.fixedParts;
    let at = start;
    for (const field of [...times, dev, ino]) at = bytes.writeUInt32BE(Number(BigInt.asUintN(32, field)), at);
    at = bytes.writeUInt32BE(Number.parseInt(mode, 8), at);
    for (const field of [uid, gid, size]) at = bytes.writeUInt32BE(Number(BigInt.asUintN(32, field)), at);
    bytes.writeUInt16BE(Math.min(name.length, LONGEST_COUNTED_NAME), at + bytes.write(id, at, 'hex'));
    this.keys.push(`${name}\0${start}`);
    this.length += entryBytes(name.length);
    return true;
  }

  get size(): number {
    return this.keys.length;
  }

  /** Version 2 of git's index format. */
  serialize(): Buffer {
    const index = Buffer.alloc(this.length + CHECKSUM_BYTES);
    let at = index.writeUInt32BE(this.keys.length, index.writeUInt32BE(2, index.write('DIRC')));
    for (const key of this.keys.sort()) {
      const nameLength = key.indexOf('\0');
      const start = Number(key.slice(nameLength + 1));
      this.fixedParts.copy(index, at, start, start + FIXED_BYTES);
      index.write(key, at + FIXED_BYTES, nameLength, 'latin1');
      at += entryBytes(nameLength);
    }
    createHash('sha1').update(index.subarray(0, at)).digest().copy(index, at);
    return index;
  }
}

/** NULs end the name and fill the entry to a multiple of eight. */
function entryBytes(nameLength: number): number {
  return (FIXED_BYTES + nameLength + 8) & ~7;
}

export function isFromEarlierSecond(ctimeNs: bigint, now: bigint): boolean {
  const nextSecond = settlesAt(ctimeNs) / SECOND_NS + 1n;
  return nextSecond * SECOND_NS + CLOCK_TICK_NS < now;
}

/** The files whose stat data no longer matches the index that `git` is set to use. */
export async function changedFiles(git: Git): Promise<RawChange[]> {
  return parseRawChanges(await git.run(['diff-files', '--raw', '-z', '--no-renames', '--ignore-submodules']));
}

const WITH_STAT_DATA =
  /\d{6} (\w{40}) (\d)\t([^\0]*)\0 {2}ctime: (\d+):(\d+)\n {2}mtime: (\d+):(\d+)\n.*ino: (\d+)\n.*\n {2}size: (\d+).*\n/y;

/**
 * What an index says of each file, to the nanosecond. Git does not promise to keep this output as it is; if it changes,
 * or the index is damaged, nothing matches and every file is read.
 */
export async function readSightings(git: Git): Promise<Map<GitPath, Sighting>> {
  const text = pathFromBytes((await git.attempt(['ls-files', '-z', '--stage', '--debug'])).stdout);
  const sightings = new Map<GitPath, Sighting>();
  const pattern = new RegExp(WITH_STAT_DATA);
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [, id, stage, path, ctime, ctimeNs, mtime, mtimeNs, ino, size] = match;
    if (stage !== '0') continue;
    const stamp = `${nanoseconds(ctime, ctimeNs)}:${nanoseconds(mtime, mtimeNs)}:${ino}:${size}`;
    sightings.set(path as GitPath, { stamp, id: id as ObjectId });
  }
  return sightings;
}

function nanoseconds(seconds = '', fraction = ''): string {
  return seconds === '0' ? fraction : seconds + fraction.padStart(9, '0');
}
