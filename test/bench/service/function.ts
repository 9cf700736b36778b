import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { KiB } from '../../../shared/limits.ts';
import type { Storage } from './storage.ts';

export const FUNCTIONS_DIR = fileURLToPath(new URL('../../../dist/functions', import.meta.url));

const RUNTIME = new URL('../../infra/runtime.mjs', import.meta.url);
const MS_PER_TICK = 10;

/** The handler that `dir/name.mjs` exports, in a process of its own that takes one event at a time. It needs Linux. */
export function startFunction(dir: string, name: string, env: NodeJS.ProcessEnv) {
  const child = fork(RUNTIME, [`${name}.handler`], {
    cwd: dir,
    env,
    execPath: process.env.RUNDIFF_TEST_NODE24,
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    serialization: 'advanced',
  });
  const exited = once(child, 'exit').then(([status]) => [{ error: `${name} exited with ${status}.` }]);
  const proc = (file: string) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8');
  return {
    async invoke(event: unknown) {
      child.send({ event });
      const [{ result, error }] = await Promise.race([once(child, 'message'), exited]);
      if (error) throw new Error(error);
      return result;
    },
    /** User and system time so far, of all its threads and of the children that it has waited for. */
    cpuMs() {
      const ticks = proc('stat').split(') ')[1].split(' ').slice(11, 15);
      return MS_PER_TICK * ticks.reduce((sum, each) => sum + Number(each), 0);
    },
    peakBytes: () => Number(/VmHWM:\s+(\d+)/.exec(proc('status'))[1]) * KiB,
    stop: () => child.kill(),
  };
}

export function getEvent(url: string, token: string, headers: object = {}) {
  const [rawPath, rawQueryString = ''] = url.split('?');
  const requestContext = { domainName: 'rundiff.example.com', http: { method: 'GET' } };
  return { rawPath, rawQueryString, headers: { authorization: `Bearer ${token}`, ...headers }, requestContext };
}

/** The read function as it is deployed, with its AWS clients. `buildFunctions` must have made it. */
export function startReadFunction({ functionEnv, readToken }: Storage) {
  const instance = startFunction(FUNCTIONS_DIR, 'read', functionEnv);
  async function get(url: string, accept = 'application/json') {
    const { statusCode, headers, body } = await instance.invoke(getEvent(url, readToken, { accept }));
    const text = Buffer.from(body, 'base64').toString();
    if (statusCode !== 200) throw new Error(`${url} answered ${statusCode} ${text}`);
    return { headers, text };
  }
  return { ...instance, get };
}
