import * as z from 'zod';
import { newSecret, secretList, secretRecord } from '../../shared/api/secrets.ts';
import * as field from '../../shared/format/fields.ts';
import { pageQuery } from '../http/paging.ts';
import { defineRoute } from '../http/route.ts';
import { listSecrets, registerSecret, withdrawSecret } from '../secrets/registry.ts';

const forRun = { run_id: field.runId.optional().describe('For values registered for this run only.') };

const register = defineRoute(
  {
    method: 'post',
    path: '/api/secrets',
    summary: 'Register a value to redact from every answer from now on',
    scope: 'admin',
    servedBy: 'ingest',
    body: newSecret,
    status: 201,
    response: secretRecord,
  },
  ({ services, principal, body }) => registerSecret(services, principal, body),
);

const list = defineRoute(
  {
    method: 'get',
    path: '/api/secrets',
    summary: 'The names of registered values, never the values',
    scope: 'admin',
    servedBy: 'read',
    query: pageQuery.extend(forRun),
    response: secretList,
  },
  ({ services, query }) => listSecrets(services, query.run_id, query.limit, query.cursor),
);

const withdraw = defineRoute(
  {
    method: 'delete',
    path: '/api/secrets/{id}',
    summary: 'Stop redacting a value that was registered by mistake',
    scope: 'admin',
    servedBy: 'ingest',
    params: z.object({ id: z.string().max(128) }),
    query: z.object(forRun),
    status: 204,
  },
  async ({ services, params, query }) => void (await withdrawSecret(services, params.id, query.run_id)),
);

export const secretRoutes = [register, list, withdraw];
