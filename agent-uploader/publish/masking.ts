import { createHash } from 'node:crypto';
import { hasCode } from '../../shared/errors.ts';
import { type GitPath, pathFromBytes, pathToBytes } from '../../shared/git/path.ts';
import { listTree } from '../../shared/git/walk-tree.ts';
import { createMasker, type Masker } from '../../shared/secrets/masker.ts';
import type { Secret } from '../../shared/secrets/secret.ts';
import type { KnownSecrets } from '../secrets/vault.ts';
import type { OpenClone } from './objects.ts';
import { Precedents } from './precedents.ts';
import type { PublishState } from './state.ts';

const keyOf = (text: string): string => createHash('sha256').update(pathToBytes(text)).digest('base64url');

/** Masks with the values at hand, and keeps hidden whatever retired values once hid. */
export class Masking {
  readonly secrets: Secret[];
  readonly precedents = new Precedents();
  private readonly masker: Masker;
  private readonly lacksValues: boolean;

  private constructor(
    known: KnownSecrets,
    private readonly memory: PublishState['memory'],
  ) {
    this.secrets = known.secrets;
    this.masker = createMasker(known.secrets);
    this.lacksValues = known.missing.length > 0;
  }

  /** Masked texts are noted in `memory`. */
  static async open(known: KnownSecrets, memory: PublishState['memory'], open: OpenClone): Promise<Masking> {
    const masking = new Masking(known, memory);
    if (masking.lacksValues) await masking.recall(open);
    return masking;
  }

  /** The same Buffer when there is nothing to hide. */
  content(original: Buffer): Buffer {
    return this.finish(original, this.masker.content(original));
  }

  path(original: GitPath): GitPath {
    return this.words(original, this.masker.path(original)) as GitPath;
  }

  text<Text extends string>(original: Text): Text {
    return this.words(original, this.masker.text(original)) as Text;
  }

  private words(original: string, masked: string): string {
    let result = masked;
    if (this.lacksValues) {
      const earlier = this.memory.texts[keyOf(original)];
      result = earlier
        ? this.masker.text(earlier)
        : pathFromBytes(this.finish(pathToBytes(original), pathToBytes(masked)));
    }
    if (result !== original) this.memory.texts[keyOf(original)] = result;
    return result;
  }

  private finish(original: Buffer, masked: Buffer): Buffer {
    return this.precedents.apply(original, masked, (line) => pathToBytes(this.masker.text(pathFromBytes(line))));
  }

  private async recall(open: OpenClone): Promise<void> {
    for (const { commonDir, before, after } of this.memory.blobs) {
      const [original, masked] = await open(commonDir).reader.readIfPresent([before, after]);
      if (original && masked) this.precedents.learn(original.data, masked.data);
    }
    for (const { commonDir, tree } of this.memory.namedTrees) {
      try {
        for (const { path } of await listTree(open(commonDir).reader, tree)) {
          const masked = this.memory.texts[keyOf(path)];
          if (masked) this.precedents.learn(pathToBytes(path), pathToBytes(masked));
        }
      } catch (error) {
        if (!hasCode(error, 'missing_object')) throw error;
      }
    }
  }
}
