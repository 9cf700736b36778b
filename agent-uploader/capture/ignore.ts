import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import type { GitPath } from '../../shared/git/path.ts';
import { Conversation } from '../git/conversation.ts';
import { joinRecords } from '../git/records.ts';
import type { Git } from '../git/runner.ts';
import { type CloneRules, type RuleFile, RuleMirror } from './rules.ts';

/** The `.gitignore` files from the root down to a folder. */
export interface IgnoreChain {
  files: readonly RuleFile[];
  /** Differs whenever the rules do. */
  digest: string;
}

export interface IgnoreQuestion {
  path: GitPath;
  isFolder: boolean;
}

const FIELDS_PER_ANSWER = 4;
const PATTERN_FIELD = 2;
const EXCLAMATION_MARK = 0x21;

export function extendChain(chain: IgnoreChain, file: RuleFile): IgnoreChain {
  const digest = createHash('sha1').update(`${chain.digest}${file.path}\0`).update(file.content).digest('base64');
  return { files: [...chain.files, file], digest: digest.slice(0, 16) };
}

/** Asks git which paths are ignored. Nothing is set up until there is a question. */
export class IgnoreRules {
  readonly outermost: IgnoreChain;
  private readonly mirror: RuleMirror;
  private readonly mirrored = new Set<GitPath>();
  private readonly checker: Conversation;
  private readonly hasCloneRules: boolean;
  private created = false;

  constructor(
    git: Git,
    dir: string,
    private readonly cloneRules: CloneRules,
    ignoreCase: boolean,
  ) {
    const { user, info } = cloneRules;
    const digest = createHash('sha1')
      .update(`${ignoreCase}${user.length}\0`)
      .update(user)
      .update(info)
      .digest('base64');
    this.outermost = { files: [], digest: digest.slice(0, 16) };
    this.hasCloneRules = /^[^#\s]|^ +\S/m.test(`${user}\n${info}`);
    this.mirror = new RuleMirror(dir, 'ignore');
    const checking = this.mirror.git(git).with({ settings: { 'core.ignoreCase': String(ignoreCase) } });
    this.checker = new Conversation(checking, ['check-ignore', '--no-index', '--stdin', '-z', '-v', '--non-matching']);
  }

  async ignored(chain: IgnoreChain, questions: readonly IgnoreQuestion[]): Promise<Set<GitPath>> {
    if (questions.length === 0 || (chain.files.length === 0 && !this.hasCloneRules)) return new Set();
    this.prepare(chain);
    for (const { path, isFolder } of questions) if (isFolder) this.mirror.addFolder(path);
    // The leading `./` keeps a name such as `:!x` from being read as pathspec magic.
    const request = joinRecords(questions.map(({ path }) => `./${path}`));
    const fields = await this.checker.ask(request, () => this.checker.fields(questions.length * FIELDS_PER_ANSWER, 0));
    const isIgnored = (at: number): boolean => {
      const firstByte = fields[at * FIELDS_PER_ANSWER + PATTERN_FIELD]?.[0];
      return firstByte !== undefined && firstByte !== EXCLAMATION_MARK;
    };
    return new Set(questions.filter((_, at) => isIgnored(at)).map(({ path }) => path));
  }

  close(): void {
    this.checker.close();
  }

  private prepare(chain: IgnoreChain): void {
    if (!this.created) {
      rmSync(this.mirror.dir, { recursive: true, force: true });
      this.mirror.create(this.cloneRules);
      this.created = true;
    }
    for (const file of chain.files) {
      if (!this.mirrored.has(file.path)) this.mirror.add(file);
      this.mirrored.add(file.path);
    }
  }
}
