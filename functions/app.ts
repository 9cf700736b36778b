import type { Route, ServedBy } from './http/route.ts';
import { type App, serveRoutes } from './http/shell.ts';
import { auditRoutes } from './routes/audit.ts';
import { blameRoutes } from './routes/blame.ts';
import { changeRoutes } from './routes/changes.ts';
import { downloadRoutes } from './routes/downloads.ts';
import { healthRoute, openApiRoute } from './routes/health.ts';
import { keyRoutes } from './routes/keys.ts';
import { pageRoutes } from './routes/page.ts';
import { reviewRoutes } from './routes/reviews.ts';
import { runRoutes } from './routes/runs.ts';
import { secretRoutes } from './routes/secrets.ts';
import { timelineRoutes } from './routes/timeline.ts';
import { tokenRoutes } from './routes/tokens.ts';
import { upkeepRoutes } from './routes/upkeep.ts';
import { uploadRoutes } from './routes/uploads.ts';
import type { Services } from './services.ts';

export const ROUTES: readonly Route[] = [
  healthRoute,
  openApiRoute(() => ROUTES),
  ...tokenRoutes,
  ...secretRoutes,
  ...keyRoutes,
  ...pageRoutes,
  ...runRoutes,
  ...changeRoutes,
  ...timelineRoutes,
  ...blameRoutes,
  ...reviewRoutes,
  ...uploadRoutes,
  ...downloadRoutes,
  ...auditRoutes,
  ...upkeepRoutes,
];

/** The whole API, or the part of it that one Lambda serves. */
export function createApp(services: Services, part?: ServedBy): App {
  return serveRoutes(
    services,
    ROUTES.filter(({ servedBy }) => part === undefined || servedBy === part),
  );
}
