import { type ChildProcess, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { hasCode, messageOf } from '../../shared/errors.ts';
import type { Environment } from '../settings/places.ts';

const STOPPING: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const RELAYED: NodeJS.Signals[] = [...STOPPING, 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'];
const WITNESS_WAIT_MS = 100;

const codeFor = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/**
 * Node cannot ask who a signal was sent to. This idle process shares our process group, so it dies of a signal only if
 * the whole group got it, as from a terminal. It ends by itself when we do.
 */
function startWitness(): { process: ChildProcess; death: Promise<NodeJS.Signals | null> } {
  const witness = spawn('/bin/sh', ['-c', 'ulimit -c 0; read _'], { stdio: ['pipe', 'ignore', 'ignore'], env: {} });
  const death = new Promise<NodeJS.Signals | null>((resolve) => {
    witness.on('exit', (_, signal) => resolve(signal)).on('error', () => resolve(null));
  });
  return { process: witness, death };
}

function leadsOwnGroup(pid: number | undefined): boolean {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ')[2] === String(pid);
  } catch {
    return false;
  }
}

export interface ChildOptions {
  /** How long CMD has after a stopping signal before it is killed. Default: for ever. */
  graceSeconds?: number;
  onNotice(message: string): void;
}

/** CMD, run with this process's streams and signals. From the moment it is made, a signal no longer ends this process. */
export class Child {
  private readonly stopping = new AbortController();
  /** Aborted by the first SIGINT, SIGTERM or SIGHUP, except a Ctrl-C on a terminal that CMD lives through. */
  readonly stop = this.stopping.signal;
  private stopSignal: NodeJS.Signals | undefined;
  private running: ChildProcess | undefined;
  private witness: ReturnType<typeof startWitness> | undefined;

  constructor(
    private readonly argv: string[],
    private readonly options: ChildOptions,
  ) {
    for (const signal of RELAYED) process.on(signal, () => void this.receive(signal));
  }

  /** Gives CMD's exit code, as a shell would. */
  async run(env: Environment): Promise<number> {
    if (this.stopSignal) return codeFor(this.stopSignal);
    const [file = '', ...args] = this.argv;
    this.witness = startWitness();
    try {
      const [code, signal] = await new Promise<[number | null, NodeJS.Signals | null]>((resolve, reject) => {
        this.running = spawn(file, args, { env, stdio: 'inherit' });
        this.running.on('error', reject).on('exit', (...ending) => resolve(ending));
      });
      if (signal && STOPPING.includes(signal)) this.noteStop(signal);
      return signal ? codeFor(signal === 'SIGKILL' ? (this.stopSignal ?? signal) : signal) : (code ?? 1);
    } catch (error) {
      const missing = hasCode(error, 'ENOENT', 'ENOTDIR');
      const reason = hasCode(error, 'EACCES') ? 'it is not an executable file' : messageOf(error);
      this.options.onNotice(`Cannot run ${file}: ${missing ? 'there is no such command' : reason}.`);
      return missing ? 127 : 126;
    } finally {
      this.running = undefined;
      this.witness.process.stdin?.destroy();
    }
  }

  private async receive(signal: NodeJS.Signals): Promise<void> {
    const { running, witness } = this;
    if (!running || !witness) {
      // With CMD gone, a second Ctrl-C means that the user will not wait for the upload.
      if (signal === 'SIGQUIT' || (signal === 'SIGINT' && this.stopSignal && isatty(0))) process.exit(codeFor(signal));
      if (STOPPING.includes(signal)) this.noteStop(signal);
      return;
    }
    const toGroup = (await Promise.race([witness.death, sleep(WITNESS_WAIT_MS)])) === signal;
    if (toGroup && this.running && this.witness === witness) this.witness = startWitness();
    if (!toGroup || leadsOwnGroup(running.pid)) running.kill(signal);
    // Interactive agents take Ctrl-C to mean "cancel this turn", and carry on.
    const fromKeyboard = signal === 'SIGINT' && toGroup && isatty(0);
    if (STOPPING.includes(signal) && !fromKeyboard) this.noteStop(signal);
  }

  private noteStop(signal: NodeJS.Signals): void {
    if (this.stopSignal) return;
    this.stopSignal = signal;
    this.stopping.abort();
    const { graceSeconds, onNotice } = this.options;
    if (graceSeconds === undefined) return;
    setTimeout(() => {
      if (this.running?.kill('SIGKILL'))
        onNotice(`${this.argv[0]} outlived ${signal} by ${graceSeconds} s, and was killed.`);
    }, graceSeconds * 1000).unref();
  }
}
