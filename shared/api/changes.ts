import * as z from 'zod';
import { ATTRIBUTIONS, FILE_FLAGS, FILE_STATUSES } from '../review/vocabulary.ts';
import { behind, count, nextCursor, pathFields, sha } from './common.ts';

/** The ids of the checkpoints that an answer used. */
const span = { repository: z.string(), from: z.string(), to: z.string(), behind };

export const diffAnswer = z
  .object({
    ...span,
    diff: z.string(),
    truncated: z.boolean().describe('Cut at 256 KiB: `next_cursor` gives the next piece'),
    next_cursor: nextCursor,
    other_repositories: z.array(z.string()).optional().describe('For a task: the other repositories that it changed'),
  })
  .meta({ id: 'Diff' });

const changedFile = z
  .object({
    ...pathFields,
    old_path: z.string().nullable(),
    old_path_base64: z.string().optional(),
    status: z.enum(FILE_STATUSES),
    old_mode: z.string().nullable(),
    mode: z.string().nullable(),
    insertions: count,
    deletions: count,
    binary: z.boolean(),
    size: count.nullable().describe('Bytes of the redacted content; null for a deleted file'),
    fingerprint: sha.nullable().describe('The git blob id of the redacted content; null for a deleted file'),
    attribution: z.enum(ATTRIBUTIONS),
    flags: z.array(z.enum(FILE_FLAGS)),
  })
  .meta({ id: 'File' });

export const filesAnswer = z.object({ ...span, files: z.array(changedFile), total: count, next_cursor: nextCursor });

const blameRange = z
  .object({ start_line: count, end_line: count, call_id: z.string().nullable().describe('Null outside any task') })
  .meta({ id: 'BlameRange' });

export const blameAnswer = z.object({ ...span, ...pathFields, ranges: z.array(blameRange), next_cursor: nextCursor });

export const agentTrace = z
  .object({
    version: z.string(),
    id: z.uuid(),
    timestamp: z.string(),
    vcs: z.object({ type: z.literal('git'), revision: sha }),
    tool: z.object({ name: z.string(), version: z.string() }),
    files: z.array(
      z.object({
        path: z.string(),
        conversations: z.array(
          z.object({
            url: z.string(),
            contributor: z.object({ type: z.enum(['ai', 'unknown']) }),
            ranges: z.array(z.object({ start_line: count, end_line: count })),
          }),
        ),
      }),
    ),
    metadata: z.record(z.string(), z.unknown()),
  })
  .meta({ id: 'AgentTrace' });

export type Diff = z.infer<typeof diffAnswer>;
export type ChangedFile = z.infer<typeof changedFile>;
export type FilesAnswer = z.infer<typeof filesAnswer>;
export type BlameRange = z.infer<typeof blameRange>;
export type BlameAnswer = z.infer<typeof blameAnswer>;
export type AgentTrace = z.infer<typeof agentTrace>;
