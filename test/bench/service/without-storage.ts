import { createApp } from '../../../functions/app.ts';
import type { Services } from '../../../functions/services.ts';

/** Gives the first answer to each call again, and writes nothing. */
function remembering<Store extends object>(store: Store): Store {
  const answers = new Map<string, Promise<unknown>>();
  return new Proxy(store, {
    get:
      (target, method: string) =>
      async (...args) => {
        if (method === 'put') return true;
        const call = JSON.stringify([method, args]);
        if (!answers.has(call)) answers.set(call, target[method](...args));
        return answers.get(call);
      },
  });
}

/** The app in this process, with stores that answer from memory. All its work is done but that of the AWS clients. */
export function appWithoutStorage(services: Services, token: string) {
  const app = createApp({ ...services, table: remembering(services.table), objects: remembering(services.objects) });
  return {
    async get(url: string) {
      const response = await app.request(url, { headers: { authorization: `Bearer ${token}` } });
      if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
      return response.arrayBuffer();
    },
    cpuMs() {
      const { user, system } = process.cpuUsage();
      return (user + system) / 1000;
    },
  };
}
