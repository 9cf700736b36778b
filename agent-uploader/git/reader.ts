import { RundiffError } from '../../shared/errors.ts';
import type { GitObject, ObjectReader, ObjectType } from '../../shared/git/object.ts';
import type { ObjectId } from '../../shared/ids.ts';
import { Conversation } from './conversation.ts';
import type { Git } from './runner.ts';

const NEWLINE = 0x0a;
const SIZES = ['cat-file', '--batch-check=%(objectsize)'];
const MANY_IDS = 500;

/** Git would otherwise keep every page that it touches of a large pack mapped. */
export const SMALL_WINDOWS = { 'core.packedGitLimit': '16m', 'core.packedGitWindowSize': '2m' };

/** Reads objects through long-lived `cat-file` processes. Give it a `privateGit`, and `close` it. */
export class CloneReader implements ObjectReader {
  private readonly contents: Conversation;
  private readonly headers: Conversation;

  constructor(private readonly git: Git) {
    this.contents = new Conversation(git, ['cat-file', '--batch']);
    this.headers = new Conversation(git, SIZES);
  }

  async read(ids: readonly ObjectId[]): Promise<GitObject[]> {
    return (await this.readIfPresent(ids)).map((object, at) => object ?? throwMissing(ids[at]));
  }

  async readIfPresent(ids: readonly ObjectId[]): Promise<(GitObject | null)[]> {
    if (ids.length === 0) return [];
    return this.contents.ask(lines(ids), async () => {
      const objects: (GitObject | null)[] = [];
      while (objects.length < ids.length) objects.push(await nextObject(this.contents));
      return objects;
    });
  }

  async sizes(ids: readonly ObjectId[]): Promise<number[]> {
    return (await this.sizesIfPresent(ids)).map((size, at) => size ?? throwMissing(ids[at]));
  }

  async sizesIfPresent(ids: readonly ObjectId[]): Promise<(number | null)[]> {
    if (ids.length === 0) return [];
    // For many ids a process of their own is quicker, since it need not flush each answer.
    const answers =
      ids.length > MANY_IDS
        ? (await this.git.with({ settings: SMALL_WINDOWS }).text([...SIZES, '--buffer'], lines(ids))).split('\n')
        : await this.headers.ask(lines(ids), () => this.headers.fields(ids.length, NEWLINE));
    return answers.map((answer) => {
      const size = Number(String(answer));
      return Number.isNaN(size) ? null : size;
    });
  }

  /** Those of `ids` that the clone lacks. Nothing is fetched. */
  async absent(ids: readonly ObjectId[]): Promise<Set<ObjectId>> {
    const sizes = await this.sizesIfPresent(ids);
    return new Set(ids.filter((_, at) => sizes[at] === null));
  }

  close(): void {
    this.contents.close();
    this.headers.close();
  }
}

function lines(ids: readonly ObjectId[]): string {
  return `${ids.join('\n')}\n`;
}

async function nextObject(conversation: Conversation): Promise<GitObject | null> {
  const [, type, size] = String((await conversation.fields(1, NEWLINE))[0]).split(' ');
  if (size === undefined) return null;
  const withNewline = await conversation.bytes(Number(size) + 1);
  return { type: type as ObjectType, data: withNewline.subarray(0, -1) };
}

export function throwMissing(id: ObjectId | undefined): never {
  throw new RundiffError('not_found', 'missing_object', `The clone lacks object ${id}. Check it with "git fsck".`);
}
