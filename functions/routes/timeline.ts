import {
  checkpointsAnswer,
  gapsAnswer,
  generationsAnswer,
  tasksAnswer,
  testsAnswer,
} from '../../shared/api/timeline.ts';
import { presentGap, presentGeneration, presentTest } from '../../shared/review/present-timeline.ts';
import { pageQuery } from '../http/paging.ts';
import { defineRoute } from '../http/route.ts';
import { READ, runParams } from '../reads/inputs.ts';
import { newestFirstPage, slicePage } from '../reads/pages.ts';
import { listCheckpoints, listTasks } from '../reads/timeline.ts';
import { timelineIn, viewRun } from '../reads/view.ts';

const LIST = { ...READ, params: runParams, query: pageQuery } as const;

const tasks = defineRoute(
  { ...LIST, path: '/api/runs/{id}/tasks', summary: "A run's tasks, in order", response: tasksAnswer },
  async (call) => {
    const { items, next_cursor } = await listTasks(await viewRun(call, call.params.id), call.query);
    return { tasks: items, next_cursor };
  },
);

const checkpoints = defineRoute(
  {
    ...LIST,
    path: '/api/runs/{id}/checkpoints',
    summary: "A run's checkpoints, in order",
    response: checkpointsAnswer,
  },
  async (call) => {
    const { items, next_cursor } = await listCheckpoints(await viewRun(call, call.params.id), call.query);
    return { checkpoints: items, next_cursor };
  },
);

const generations = defineRoute(
  {
    ...LIST,
    path: '/api/runs/{id}/generations',
    summary: "A run's generations, in order",
    response: generationsAnswer,
  },
  async (call) => {
    const { timeline } = await timelineIn(await viewRun(call, call.params.id));
    const page = slicePage([call.params.id, 'generations'], timeline.generations, call.query, presentGeneration);
    return { generations: page.items, next_cursor: page.next_cursor };
  },
);

const gaps = defineRoute(
  { ...LIST, path: '/api/runs/{id}/gaps', summary: 'The checkpoints that could not be taken', response: gapsAnswer },
  async (call) => {
    const { timeline, lens } = await timelineIn(await viewRun(call, call.params.id));
    const all = lens.visible(timeline.gaps);
    const { items, next_cursor } = slicePage([call.params.id, 'gaps'], all, call.query, (gap) => presentGap(lens, gap));
    return { gaps: items, next_cursor };
  },
);

const tests = defineRoute(
  { ...LIST, path: '/api/runs/{id}/tests', summary: "A run's test results, newest first", response: testsAnswer },
  async (call) => {
    const { timeline, lens } = await timelineIn(await viewRun(call, call.params.id));
    const all = lens.visible(timeline.tests);
    const page = newestFirstPage([call.params.id, 'tests'], all, call.query, (test) => presentTest(lens, test));
    return { tests: page.items, next_cursor: page.next_cursor };
  },
);

export const timelineRoutes = [tasks, checkpoints, generations, gaps, tests];
