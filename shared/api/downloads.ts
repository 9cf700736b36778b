import * as z from 'zod';
import * as field from '../format/fields.ts';
import { nextCursor } from './common.ts';
import { runSummary } from './runs.ts';

/** Where a manifest stands in its machine's journal. It lets a reader fold the log without the manifest's text. */
export const manifestOutline = z.object({
  machine: field.id,
  revision: field.count,
  first: field.count,
  count: field.count.max(500),
});
export type ManifestOutline = z.infer<typeof manifestOutline>;

const downloadObject = z
  .object({
    key: z.string().describe('Its key in the bucket.'),
    sha256: field.sha256,
    size: field.count,
    url: z.string().nullable().describe('Presigned, and takes `Range`. Null where it is withheld.'),
    late_secret: z
      .enum(['registered', 'superseded'])
      .nullable()
      .describe('It holds a value that is registered with the service, or that its machine learnt only later.'),
    outline: manifestOutline.optional().describe('Of a manifest that a later revision has replaced.'),
  })
  .meta({ id: 'DownloadObject' });
export type DownloadObject = z.infer<typeof downloadObject>;

export const downloadQuery = z.object({
  cursor: z.string().optional(),
  include_late_secrets: z.stringbool().default(false).describe('Give URLs for objects with a `late_secret` too.'),
});

export const periodQuery = z.object({
  remote: field.remote,
  since: field.time.describe('With milliseconds, in UTC.'),
  until: field.time,
  cursor: z.string().optional(),
});

export const periodRunsAnswer = z.object({ runs: z.array(runSummary), next_cursor: nextCursor });
export type PeriodRunsAnswer = z.infer<typeof periodRunsAnswer>;

export const indexesAnswer = z.object({
  indexes: z.array(z.object({ key: z.string(), record: z.string().describe("The file's two lines.") })),
  next_cursor: nextCursor,
});
export type IndexesAnswer = z.infer<typeof indexesAnswer>;

export const downloadAnswer = z.object({
  entries: field.count.describe("How many entries the run's log had when the first page was given."),
  objects: z.array(downloadObject).describe('Log entries in order, each followed by what it accepted.'),
  next_cursor: z.string().nullable().describe('A page is empty, and not the last, while a bundle is being searched.'),
});
export type DownloadAnswer = z.infer<typeof downloadAnswer>;
