// Pages of runs among 100,000, beside the same among 1,000.
import { storeRuns } from '../../review/listed-runs.ts';
import { inLockstep } from '../../review/waves.ts';
import { compared } from '../frame/figures.ts';
import { interleaved, timed } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { type Storage, startStorage } from './storage.ts';

const FEW = 1000;
const QUERIES = ['', 'agent=agent-1', 'remote=example.invalid/acme/*', 'label=pr=4', 'status=sealed&branch=fix'];
const PAGES = QUERIES.map((query) => `/api/runs?limit=20&${query}`);

const timeOfPages = ({ service }: Storage) =>
  timed(async () => {
    for (const page of PAGES) {
      if ((await service.ok(page)).runs.length !== 20) throw new Error(`${page} is not a full page.`);
    }
  });

async function readsOfPages({ service, readToken }: Storage) {
  const callsOf = inLockstep(service.services);
  let reads = 0;
  for (const page of PAGES) reads += (await callsOf(page, readToken)).calls.length;
  return reads;
}

export const measure: Row = async function* ({ quick }) {
  const count = quick ? 5000 : 100_000;
  const [few, many] = [await startStorage(), await startStorage()];
  try {
    await storeRuns(few.service.services.table, 0, FEW);
    await storeRuns(many.service.services.table, 0, count);
    const ms = await interleaved(
      { few: () => timeOfPages(few), many: () => timeOfPages(many) },
      { rounds: quick ? 3 : 15, warmUp: 2 },
    );
    const beside = (value: number) => ({ name: 'among 1,000', value });
    yield compared(`Five lists of runs, among ${count.toLocaleString('en-US')}`, 'ms', ms.many, beside(ms.few), 1.5);
    yield compared('Their reads', 'count', await readsOfPages(many), beside(await readsOfPages(few)), 1);
  } finally {
    await Promise.all([few.close(), many.close()]);
  }
};
