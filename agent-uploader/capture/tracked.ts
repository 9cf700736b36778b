import { type GitPath, pathFromBytes, pathToBytes } from '../../shared/git/path.ts';
import type { Entry, Mode } from '../../shared/git/tree.ts';
import type { ObjectId } from '../../shared/ids.ts';
import type { Git } from '../git/runner.ts';
import { parentPath } from './disk.ts';

export interface TrackedEntry extends Entry {
  skipWorktree: boolean;
}

export interface TrackedFolder {
  files: Map<GitPath, TrackedEntry>;
  folders: Set<GitPath>;
}

/** A record is `H 100644 <id> 0\t<path>\0`. */
const AT = { mode: 2, modeEnd: 8, id: 9, idEnd: 49, path: 52 };

/** The clone's index without its stat data, searched where it lies so that a large one costs nothing to load. */
export class Tracked {
  constructor(readonly listing: Buffer) {}

  static async read(git: Git): Promise<Tracked> {
    return new Tracked(await git.run(['ls-files', '-z', '--stage', '-t']));
  }

  inFolder(folder: GitPath): TrackedFolder {
    const prefix = pathToBytes(folder ? `${folder}/` : '');
    const found: TrackedFolder = { files: new Map(), folders: new Set() };
    const stop = folder ? this.endOf(folder) : this.listing.length;
    for (let at = this.firstFrom(prefix); at < stop; ) {
      const end = this.listing.indexOf(0, at);
      const rest = pathFromBytes(this.listing.subarray(at + AT.path + prefix.length, end));
      const slash = rest.indexOf('/');
      if (slash === -1) {
        found.files.set(rest, this.entryAt(at));
        at = end + 1;
      } else {
        const name = rest.slice(0, slash) as GitPath;
        found.folders.add(name);
        at = this.endOf(folder ? `${folder}/${name}` : name);
      }
    }
    return found;
  }

  /** The folders in which an entry came, went or changed. */
  foldersChangedSince(earlier: Tracked): Set<GitPath> {
    const folders = new Set<GitPath>();
    const [mine, theirs] = [
      this.listing.toString('latin1').split('\0'),
      earlier.listing.toString('latin1').split('\0'),
    ];
    for (let left = 0, right = 0; left < mine.length || right < theirs.length; ) {
      if (mine[left] === theirs[right]) {
        left++;
        right++;
        continue;
      }
      // The empty field after the last record has no path, and sorts last.
      const [myPath, theirPath] = [mine[left]?.slice(AT.path) || '\u0100', theirs[right]?.slice(AT.path) || '\u0100'];
      const isMine = myPath <= theirPath;
      if (isMine) left++;
      if (theirPath <= myPath) right++;
      folders.add(parentPath(pathFromBytes(Buffer.from(isMine ? myPath : theirPath, 'latin1'))));
    }
    return folders;
  }

  private entryAt(at: number): TrackedEntry {
    const fields = this.listing.toString('latin1', at, at + AT.idEnd);
    return {
      mode: fields.slice(AT.mode, AT.modeEnd) as Mode,
      id: fields.slice(AT.id) as ObjectId,
      skipWorktree: fields[0] === 'S',
    };
  }

  /** `0` is the byte after the slash. */
  private endOf(folder: string): number {
    return this.firstFrom(pathToBytes(`${folder}0`));
  }

  /** Where the first record starts whose path is not before `path`. */
  private firstFrom(path: Buffer): number {
    let [low, high] = [0, this.listing.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const start = middle === 0 ? 0 : this.listing.lastIndexOf(0, middle - 1) + 1;
      const end = this.listing.indexOf(0, start);
      if (path.compare(this.listing, start + AT.path, end) > 0) low = end + 1;
      else high = start;
    }
    return low;
  }
}
