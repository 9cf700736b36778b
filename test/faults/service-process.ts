import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { CLI } from '../support/machine.ts';

const PRELOAD = fileURLToPath(new URL('tripwire.cjs', import.meta.url));
const ADMIN_TOKEN = 'admin-of-the-fault-test';

/** See tripwire.cjs. */
export function tripwireIn(dir: string) {
  const file = path.join(dir, 'tripwire');
  const arm = (plan: string) => {
    fs.writeFileSync(`${file}.new`, plan);
    fs.renameSync(`${file}.new`, file);
  };
  arm('');
  return { arm, env: { TRIPWIRE: file, NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)}` } };
}

/** `rundiff serve` in a process of its own, so that it can be killed. */
export class ServiceProcess {
  readonly dir = fs.mkdtempSync(path.join(os.tmpdir(), 'rundiff-faults-'));
  readonly tripwire = tripwireIn(this.dir);
  url = '';
  private child: ChildProcess | undefined;

  private get isAlive() {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  /** Ends every fault, and starts the service again if one has killed it. Its port may change. */
  async heal() {
    this.tripwire.arm('');
    if (this.isAlive && (await fetch(`${this.url}/healthz`).catch(() => null))?.ok) return;
    await this.kill();
    const env = { ...process.env, ...this.tripwire.env, RUNDIFF_ADMIN_TOKEN: ADMIN_TOKEN };
    const args = [CLI, 'serve', '--port', '0', '--data', path.join(this.dir, 'data'), '--json'];
    const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child = child;
    let log = '';
    child.stderr.on('data', (chunk) => {
      log = `${log}${chunk}`.slice(-2000);
    });
    const [first] = await Promise.race([once(child.stdout, 'data'), once(child, 'close')]);
    if (!Buffer.isBuffer(first)) throw new Error(`The service did not start again: ${log}`);
    this.url = JSON.parse(first.toString()).url;
  }

  async kill() {
    if (!this.isAlive) return;
    this.child.kill('SIGKILL');
    await once(this.child, 'exit');
  }

  /** Null for a 404. Any other failure throws. */
  async ask(route: string, body?: object) {
    const response = await fetch(`${this.url}/api${route}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${ADMIN_TOKEN}`, connection: 'close' },
      body: JSON.stringify(body),
    });
    if (response.status === 404) return null;
    if (!response.ok) throw new Error(`${route} answered ${response.status} ${await response.text()}`);
    return response.json();
  }

  async destroy() {
    await this.kill();
    fs.rmSync(this.dir, { recursive: true, force: true });
  }
}
