import { createHash } from 'node:crypto';
import type { BigIntStats } from 'node:fs';
import { comparePaths, type GitPath, pathFromBytes, pathToBytes } from '../../shared/git/path.ts';
import type { Entry } from '../../shared/git/tree.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { parseRawChanges, type RawChange } from '../git/records.ts';
import type { Git } from '../git/runner.ts';
import { SECOND_NS, settlesAt } from './disk.ts';

/** A file had this content when it had this stamp. */
export interface Sighting {
  stamp: string;
  id: ObjectId;
}

const HEADER_BYTES = 12;
const FIXED_BYTES = 62;
const LONGEST_COUNTED_NAME = 0xfff;

/**
 * A private index file, written once, with which git compares every file's stat data on several threads. It has no
 * flags, and its ids are those of raw bytes.
 */
export class StatIndexBuilder {
  private readonly entries: { path: GitPath; bytes: Buffer }[] = [];

  constructor(private readonly now: bigint) {}

  /** Git compares whole seconds, so a file from the current second is refused: a change to it could go unseen. */
  add(path: GitPath, { mode, id }: Entry, stats: BigIntStats): boolean {
    if (!isFromEarlierSecond(stats.ctimeNs, this.now) || stats.mtimeNs < 0n) return false;
    const name = pathToBytes(path);
    const bytes = Buffer.allocUnsafe((FIXED_BYTES + name.length + 8) & ~7).fill(0, FIXED_BYTES);
    const { ctimeNs, mtimeNs, dev, ino, uid, gid, size } = stats;
    const times = [ctimeNs / SECOND_NS, ctimeNs % SECOND_NS, mtimeNs / SECOND_NS, mtimeNs % SECOND_NS];
    [...times, dev, ino, BigInt(`0o${mode}`), uid, gid, size].forEach((field, at) => {
      bytes.writeUInt32BE(Number(BigInt.asUintN(32, field)), at * 4);
    });
    bytes.write(id, 40, 'hex');
    bytes.writeUInt16BE(Math.min(name.length, LONGEST_COUNTED_NAME), 60);
    name.copy(bytes, FIXED_BYTES);
    this.entries.push({ path, bytes });
    return true;
  }

  get size(): number {
    return this.entries.length;
  }

  /** Version 2 of git's index format. */
  serialize(): Buffer {
    const header = Buffer.alloc(HEADER_BYTES);
    header.write('DIRC');
    header.writeUInt32BE(2, 4);
    header.writeUInt32BE(this.entries.length, 8);
    const sorted = this.entries.sort((a, b) => comparePaths(a.path, b.path));
    const body = Buffer.concat([header, ...sorted.map(({ bytes }) => bytes)]);
    return Buffer.concat([body, createHash('sha1').update(body).digest()]);
  }
}

export function isFromEarlierSecond(ctimeNs: bigint, now: bigint): boolean {
  return settlesAt(ctimeNs + SECOND_NS - (ctimeNs % SECOND_NS) + (ctimeNs % SECOND_NS === 0n ? 0n : 1n)) < now;
}

/** The files whose stat data no longer matches the index that `git` is set to use. */
export async function changedFiles(git: Git): Promise<RawChange[]> {
  return parseRawChanges(await git.run(['diff-files', '--raw', '-z', '--no-renames', '--ignore-submodules']));
}

const WITH_STAT_DATA =
  /\d{6} (\w{40}) (\d)\t([^\0]*)\0 {2}ctime: (\d+):(\d+)\n {2}mtime: (\d+):(\d+)\n.*ino: (\d+)\n.*\n {2}size: (\d+).*\n/y;

/**
 * What an index says of each file, to the nanosecond. Git does not promise to keep this output as it is; if it changes,
 * nothing matches and every file is read.
 */
export async function readSightings(git: Git): Promise<Map<GitPath, Sighting>> {
  const text = pathFromBytes(await git.run(['ls-files', '-z', '--stage', '--debug']));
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
