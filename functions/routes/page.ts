import * as z from 'zod';
import { defineRoute } from '../http/route.ts';
import { pageAsset } from '../page/assets.ts';

const page = defineRoute(
  {
    method: 'get',
    path: '/',
    summary: 'The review page',
    description: 'It holds no data: it asks for a token, and calls this API.',
    scope: 'public',
    servedBy: 'read',
    alsoProduces: ['text/html'],
  },
  () => pageAsset('index.html'),
);

const asset = defineRoute(
  {
    method: 'get',
    path: '/page/{name}',
    summary: "One of the review page's scripts, styles or icons",
    scope: 'public',
    servedBy: 'read',
    params: z.object({ name: z.string().max(128) }),
    alsoProduces: ['text/javascript', 'text/css', 'image/svg+xml'],
  },
  ({ params }) => pageAsset(params.name),
);

export const pageRoutes = [page, asset];
