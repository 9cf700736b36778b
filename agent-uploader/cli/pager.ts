import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Writable } from 'node:stream';
import type { Environment } from '../settings/places.ts';
import { Output } from './output.ts';

export const PAGER_FLAG = { 'no-pager': { help: 'Print straight to the terminal.' } } as const;

/** Standard output, or a pager in front of it. The pager starts with the first result, so notices come before it. */
export class PagedOutput extends Output {
  private pager: { input: Writable; exited: Promise<unknown> } | undefined;

  constructor(
    private readonly environment: Environment,
    private readonly command: string | null,
  ) {
    super(environment);
  }

  override get closed(): boolean {
    return super.closed || this.pager?.input.destroyed === true;
  }

  override raw(data: string | Uint8Array): void {
    if (this.command !== null) this.pager ??= this.start(this.command);
    if (!this.pager) super.raw(data);
    else if (!this.closed) this.pager.input.write(data);
  }

  /** Waits while the reader is behind, so that a long diff is fetched only as it is read. */
  async drained(): Promise<void> {
    const stream: Writable = this.pager?.input ?? this.stdout;
    if (this.closed || !stream.writableNeedDrain) return;
    await new Promise<void>((resolve) => {
      const done = (): void => {
        stream.off('drain', done).off('close', done).off('error', done);
        resolve();
      };
      stream.on('drain', done).on('close', done).on('error', done);
    });
  }

  async finish(): Promise<void> {
    this.pager?.input.end();
    await this.pager?.exited;
  }

  private start(command: string): NonNullable<PagedOutput['pager']> {
    const env = { LESS: 'FRX', LV: '-c', ...this.environment };
    const child = spawn(command, { shell: true, env, stdio: ['pipe', 'inherit', 'inherit'] });
    // Ctrl-C is the pager's. Leaving before it does would leave the terminal in its mode.
    process.on('SIGINT', () => {});
    child.stdin.on('error', () => {});
    return { input: child.stdin, exited: new Promise((resolve) => child.on('close', resolve).on('error', resolve)) };
  }
}

function pagerCommand(env: Environment): string | null {
  const hasLess = (): boolean => (env.PATH ?? '').split(delimiter).some((dir) => existsSync(join(dir, 'less')));
  const command = env.RUNDIFF_PAGER ?? env.PAGER ?? (hasLess() && env.TERM !== 'dumb' ? 'less' : '');
  return command === '' || command === 'cat' ? null : command;
}

export async function paged<T>(
  env: Environment,
  flags: { 'no-pager': boolean; json: boolean },
  print: (out: PagedOutput) => Promise<T> | T,
): Promise<T> {
  const wanted = process.stdout.isTTY && !flags['no-pager'] && !flags.json;
  const out = new PagedOutput(env, wanted ? pagerCommand(env) : null);
  try {
    return await print(out);
  } finally {
    await out.finish();
  }
}
