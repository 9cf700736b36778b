import * as z from 'zod';
import { accessAnswer, holdRequest, protectionAnswer, resumable, verification } from '../../shared/api/audit.ts';
import { listAccess } from '../audit/access-log.ts';
import { deadlineIn, type IsLate, REQUEST_WORK_SECONDS } from '../audit/deadline.ts';
import { requireBroadToken } from '../audit/period.ts';
import { protectRun } from '../audit/protection.ts';
import { verifyStored } from '../audit/verification.ts';
import { auditedRun } from '../audit/whole-run.ts';
import { pageQuery } from '../http/paging.ts';
import { defineRoute } from '../http/route.ts';
import { runParams } from '../reads/inputs.ts';
import { asRunId } from '../reads/view.ts';

const PROTECTS = { scope: 'audit', servedBy: 'ingest', params: runParams, response: protectionAnswer } as const;
const LISTS = { method: 'get', scope: 'audit', servedBy: 'read', response: accessAnswer } as const;

const deadline = (): IsLate => deadlineIn(REQUEST_WORK_SECONDS);
const moment = z.union([z.iso.datetime({ offset: true }), z.iso.date()]).optional();
const accessQuery = pageQuery.extend({ since: moment, until: moment });

const verify = defineRoute(
  {
    method: 'get',
    path: '/api/runs/{id}/verification',
    summary: "The service's own check of a run's log and stored checksums, with its seal, hold and retention",
    scope: ['read', 'audit'],
    servedBy: 'read',
    params: runParams,
    response: verification,
  },
  async (call) => verifyStored(call.services, await auditedRun(call, call.params.id), deadline()),
);

const seal = defineRoute(
  {
    ...PROTECTS,
    method: 'post',
    path: '/api/runs/{id}/seal',
    summary: 'Close a run to new checkpoints',
    body: resumable,
  },
  (call) => protectRun(call, call.params.id, { type: 'seal' }, call.body.cursor, deadline()),
);

const hold = defineRoute(
  { ...PROTECTS, method: 'put', path: '/api/runs/{id}/hold', summary: 'Place a legal hold', body: holdRequest },
  (call) => {
    const { reason, cursor } = call.body;
    return protectRun(call, call.params.id, { type: 'hold', held: true, reason }, cursor, deadline());
  },
);

const release = defineRoute(
  { ...PROTECTS, method: 'delete', path: '/api/runs/{id}/hold', summary: 'Lift a legal hold', query: holdRequest },
  (call) => {
    const { reason, cursor } = call.query;
    return protectRun(call, call.params.id, { type: 'hold', held: false, reason }, cursor, deadline());
  },
);

const accessOfRun = defineRoute(
  {
    ...LISTS,
    path: '/api/runs/{id}/access',
    summary: 'Who read, downloaded, reviewed, sealed or held a run, newest first',
    params: runParams,
    query: accessQuery,
  },
  async (call) => {
    // The record outlives the run, but only the run can say which remotes it had.
    if (call.principal.remotes) await auditedRun(call, call.params.id);
    return listAccess(call.services, { run: asRunId(call.params.id) }, call.query);
  },
);

const access = defineRoute(
  {
    ...LISTS,
    path: '/api/access',
    summary: 'What one token did or, with no token, the changes to tokens and secrets; newest first',
    query: accessQuery.extend({ token: z.string().max(2048).optional().describe("The token's id, never the token") }),
  },
  async ({ services, principal, query }) => {
    requireBroadToken(principal);
    return listAccess(services, { token: query.token }, query);
  },
);

export const auditRoutes = [verify, seal, hold, release, accessOfRun, access];
