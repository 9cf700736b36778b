import { splitRecords } from './records.ts';
import type { Git } from './runner.ts';

/** A git configuration as read once. Sections and keys are asked for in lower case. */
export class GitConfig {
  private constructor(readonly entries: readonly (readonly [key: string, value: string])[]) {}

  static async read(git: Git): Promise<GitConfig> {
    return GitConfig.parse(await git.run(['config', '--list', '-z']));
  }

  static parse(output: Buffer): GitConfig {
    return new GitConfig(
      splitRecords(output).map((record) => {
        const end = record.indexOf('\n');
        return end === -1 ? [record, 'true'] : [record.slice(0, end), record.slice(end + 1)];
      }),
    );
  }

  get(key: string): string | undefined {
    return this.entries.findLast(([name]) => name === key)?.[1];
  }

  flag(key: string, unset: boolean): boolean {
    const value = this.get(key);
    return value === undefined ? unset : !/^(false|no|off|0|)$/i.test(value);
  }
}
