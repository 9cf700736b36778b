import { exportRequest, signedAnswer } from '../../shared/api/audit.ts';
import {
  downloadAnswer,
  downloadQuery,
  indexesAnswer,
  periodQuery,
  periodRunsAnswer,
} from '../../shared/api/downloads.ts';
import { envelope } from '../../shared/audit/statement.ts';
import { period } from '../../shared/format/audit-records.ts';
import { signExport, signStatement } from '../audit/attest.ts';
import { listIndexes } from '../audit/daily-index.ts';
import { deadlineIn, REQUEST_WORK_SECONDS } from '../audit/deadline.ts';
import { listDownloads } from '../audit/download.ts';
import { readSwept, requireBroadToken } from '../audit/period.ts';
import { auditedRun, soundState } from '../audit/whole-run.ts';
import { defineRoute } from '../http/route.ts';
import { listRuns } from '../listing/list-runs.ts';
import { runParams } from '../reads/inputs.ts';

const READS = { method: 'get', scope: 'download', servedBy: 'read' } as const;
const SIGNS = { method: 'post', scope: 'download', servedBy: 'ingest' } as const;
const RUNS_A_PAGE = 200;

const download = defineRoute(
  {
    ...READS,
    // It keeps what it has searched for registered values under derived/.
    servedBy: 'ingest',
    path: '/api/runs/{id}/download',
    summary: "URLs for a run's signed records and bundles, which redaction does not reach",
    params: runParams,
    query: downloadQuery,
    response: downloadAnswer,
  },
  async (call) => {
    const isLate = deadlineIn(REQUEST_WORK_SECONDS);
    return listDownloads(call.services, await auditedRun(call, call.params.id), call.query, isLate);
  },
);

const statement = defineRoute(
  {
    ...SIGNS,
    path: '/api/runs/{id}/statement',
    summary: 'Sign an in-toto statement about the run as it stands',
    params: runParams,
    response: envelope,
  },
  async (call) => signStatement(call.services, soundState(await auditedRun(call, call.params.id))),
);

const exportOfRun = defineRoute(
  {
    ...SIGNS,
    path: '/api/runs/{id}/exports',
    summary: "Sign the hash of an export's list of files",
    params: runParams,
    body: exportRequest,
    response: signedAnswer,
  },
  async (call) => {
    const { id } = await auditedRun(call, call.params.id);
    return { record: await signExport(call, { run_id: id }, call.body.inventory_sha256) };
  },
);

const periodRuns = defineRoute(
  {
    ...READS,
    path: '/api/period/runs',
    summary: "One remote's runs that began in a period, newest first",
    query: periodQuery,
    response: periodRunsAnswer,
  },
  async (call) => {
    const { cursor, ...filter } = call.query;
    requireBroadToken(call.principal, filter.remote);
    return listRuns(call, { ...filter, labels: [] }, { limit: RUNS_A_PAGE, cursor });
  },
);

const periodIndexes = defineRoute(
  {
    ...READS,
    path: '/api/period/indexes',
    summary: "One remote's signed daily indexes, from a day on",
    query: periodQuery.omit({ until: true }),
    response: indexesAnswer,
  },
  async ({ services, principal, query }) => {
    requireBroadToken(principal, query.remote);
    return listIndexes(services, query);
  },
);

const exportOfPeriod = defineRoute(
  {
    ...SIGNS,
    path: '/api/period/exports',
    summary: "Sign the hash of the list of files in a period's export",
    body: exportRequest.extend(period.shape),
    response: signedAnswer,
  },
  async (call) => {
    const { inventory_sha256, ...of } = call.body;
    requireBroadToken(call.principal, of.remote);
    return { record: await signExport(call, of, inventory_sha256) };
  },
);

const swept = defineRoute(
  {
    ...READS,
    scope: ['download', 'audit'],
    path: '/api/swept/{id}',
    summary: 'The signed record of a run that was deleted when its retention ended',
    params: runParams,
    response: signedAnswer,
  },
  async (call) => ({ record: await readSwept(call, call.params.id) }),
);

export const downloadRoutes = [download, statement, exportOfRun, periodRuns, periodIndexes, exportOfPeriod, swept];
