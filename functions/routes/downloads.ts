import { downloadAnswer, downloadQuery } from '../../shared/api/downloads.ts';
import { deadlineIn, REQUEST_WORK_SECONDS } from '../audit/deadline.ts';
import { listDownloads } from '../audit/download.ts';
import { auditedRun } from '../audit/whole-run.ts';
import { defineRoute } from '../http/route.ts';
import { runParams } from '../reads/inputs.ts';

const download = defineRoute(
  {
    method: 'get',
    path: '/api/runs/{id}/download',
    summary: "URLs for a run's signed records and bundles, which redaction does not reach",
    scope: 'download',
    servedBy: 'read',
    params: runParams,
    query: downloadQuery,
    response: downloadAnswer,
  },
  async (call) => {
    const isLate = deadlineIn(REQUEST_WORK_SECONDS);
    return listDownloads(call.services, await auditedRun(call, call.params.id), call.query, isLate);
  },
);

export const downloadRoutes = [download];
