// `npx tsx test/bench/list-runs.ts [RUNS]`: a page of runs among 1,000, and among RUNS (100,000 by default).
import { storeRuns } from '../review/listed-runs.ts';
import { inLockstep } from '../review/waves.ts';
import { startTestService } from '../support/service.ts';

const ROUNDS = 15;
const QUERIES = ['', 'agent=agent-1', 'remote=example.invalid/acme/*', 'label=pr=4', 'status=sealed&branch=fix'];

const service = await startTestService({ s3: undefined });
try {
  const measure = inLockstep(service.services);
  const results = [];
  let stored = 0;
  for (const runs of [1000, Number(process.argv[2] ?? 100_000)]) {
    await storeRuns(service.services.table, stored, runs);
    stored = runs;
    for (const query of QUERIES) {
      const path = `/api/runs?limit=20&${query}`;
      const times = [];
      for (let round = 0; round < ROUNDS; round++) {
        const started = performance.now();
        await service.ok(path);
        times.push(performance.now() - started);
      }
      const { calls } = await measure(path, service.adminToken);
      const rows = calls.reduce((sum, call) => sum + call.rows, 0);
      results.push({
        runs,
        query,
        reads: calls.length,
        rows,
        ms: Math.round(times.sort((a, b) => a - b)[ROUNDS >> 1]),
      });
    }
  }
  console.table(results);
} finally {
  await service.close();
}
