import { once } from 'node:events';
import type { Machine } from '../../support/machine.ts';
import { callerOf } from '../../support/service.ts';

/** The built `rundiff serve`, in a process of its own that ends with `machine`. */
export async function serve(machine: Machine) {
  const { child, outcome } = machine.spawn('exec rundiff serve --port 0 --json --data ~/service 2> ~/log');
  const exited = outcome.then(() => ['null']);
  const started = JSON.parse(String((await Promise.race([once(child.stdout, 'data'), exited]))[0]));
  if (!started) throw new Error('`rundiff serve` did not start.');
  return callerOf(started.url, started.admin_token, () => '');
}
