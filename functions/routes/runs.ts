import * as z from 'zod';
import { pathsAnswer, run, runsAnswer } from '../../shared/api/runs.ts';
import { normalizeRemote } from '../../shared/remote.ts';
import { pathsOfRun, presentPath, presentRun } from '../../shared/review/present-run.ts';
import { FILE_FLAGS, PATH_LISTS, RUN_STATUSES } from '../../shared/review/vocabulary.ts';
import { pageQuery } from '../http/paging.ts';
import { defineRoute } from '../http/route.ts';
import { listRuns } from '../listing/list-runs.ts';
import { READ, runParams } from '../reads/inputs.ts';
import { slicePage } from '../reads/pages.ts';
import { assessedIn, circumstancesOf, viewRun } from '../reads/view.ts';

const instant = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], 'must be a time such as 2026-03-14T09:00:00Z, or a date')
  .transform((text) => new Date(text).toISOString())
  .optional();

const filters = {
  agent: z.string().optional(),
  remote: z
    .string()
    .transform((remote) => normalizeRemote(remote) ?? remote)
    .optional()
    .describe('`host/owner/repo`, a clone URL, or `host/owner/*`'),
  branch: z.string().optional(),
  status: z.enum(RUN_STATUSES).optional(),
  label: z
    .array(z.string().regex(/^[^=]+=/, 'must be KEY=VALUE'))
    .max(50)
    .default([])
    .describe('`KEY=VALUE`. A run must have all that are given'),
  since: instant.describe('Started at or after this'),
  until: instant.describe('Started before this'),
  updated_since: instant.describe('Changed at or after this: poll with it'),
};

const list = defineRoute(
  {
    ...READ,
    path: '/api/runs',
    summary: 'Runs, newest first',
    description: 'Where filters combine, a page may be short or empty and not the last: follow `next_cursor`.',
    query: pageQuery.extend(filters),
    response: runsAnswer,
  },
  (call) => listRuns(call, { ...call.query, labels: call.query.label }, call.query),
);

const one = defineRoute(
  { ...READ, path: '/api/runs/{id}', summary: 'A run', params: runParams, response: run },
  async (call) => {
    const view = await viewRun(call, call.params.id);
    const { timeline, lens, assessed } = await assessedIn(view);
    return presentRun(lens, timeline, assessed, circumstancesOf(view));
  },
);

const paths = defineRoute(
  {
    ...READ,
    path: '/api/runs/{id}/paths/{list}',
    summary: "The whole of a list of paths that the run's record cuts short, or all the paths with one flag",
    params: runParams.extend({ list: z.enum([...PATH_LISTS, ...FILE_FLAGS]) }),
    query: pageQuery,
    response: pathsAnswer,
  },
  async (call) => {
    const { id, list: name } = call.params;
    const { lens, assessed } = await assessedIn(await viewRun(call, id));
    const all = pathsOfRun(assessed, name);
    const { items, next_cursor } = slicePage([id, 'paths', name], all, call.query, (path) => presentPath(lens, path));
    return { paths: items, total: all.length, next_cursor };
  },
);

const ofCommit = defineRoute(
  {
    ...READ,
    path: '/api/commits/{sha}',
    summary: 'The runs that made a commit',
    description: "A commit is a run's if it carries the run's trailer and HEAD gained it while the run was recorded.",
    params: z.object({ sha: z.string().regex(/^[0-9a-fA-F]{40}$/, 'must be all 40 hex digits') }),
    query: pageQuery,
    response: runsAnswer,
  },
  (call) => listRuns(call, { commit: call.params.sha.toLowerCase(), labels: [] }, call.query),
);

export const runRoutes = [list, one, paths, ofCommit];
