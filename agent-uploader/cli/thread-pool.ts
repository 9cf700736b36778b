import { access } from 'node:fs';

/**
 * On a busy machine Node's thread pool can, rarely, sleep through a file request until another one wakes it (seen with
 * Node 20 and glibc 2.36). A process that waits for only that request would wait for ever, so this makes one each second.
 */
export function keepThreadPoolAwake(): NodeJS.Timeout {
  return setInterval(() => access('/', () => {}), 1000).unref();
}
