import * as z from 'zod';
import { RUN_FLAGS, RUN_STATUSES, SCOPE_VERDICTS } from '../review/vocabulary.ts';
import { behind, count, diffstat, nextCursor, omission, repositoryPath, sha, time } from './common.ts';
import { review } from './reviews.ts';
import { gap, generation, testRun } from './timeline.ts';

const repositorySummary = z
  .object({
    name: z.string(),
    remote: z.string().nullable(),
    branch: z.string().nullable(),
    head_sha: sha.nullable(),
    start_sha: sha,
    end_sha: sha,
    start_checkpoint: z.string(),
    end_checkpoint: z.string(),
    ...diffstat,
    provisional: z.boolean().describe('A generation is open, so the end is the latest checkpoint'),
    behind,
    omitted_total: count,
    tested: z
      .enum(['passed', 'failed', 'timed_out', 'untested'])
      .describe('The latest full test of the final tree. A scoped test never counts'),
  })
  .meta({ id: 'RepositorySummary' });

const repository = repositorySummary.extend({ omitted: z.array(omission) }).meta({ id: 'Repository' });

const flagCount = z.object({ flag: z.enum(RUN_FLAGS), total: count });
const scopeTotals = z.object({ verdict: z.enum(SCOPE_VERDICTS), violations_total: count, excluded_total: count });
const claimTotals = z.object({
  declared: z.boolean().describe('False where the agent claimed nothing, which leaves both lists empty'),
  unreported_total: count,
  unobserved_total: count,
});

export const runSummary = z
  .object({
    id: z.string(),
    agent_id: z.string(),
    status: z.enum(RUN_STATUSES),
    repos: z.array(repositorySummary),
    labels: z.record(z.string(), z.string()),
    scope: scopeTotals,
    claims: claimTotals,
    flags: z.array(flagCount),
    review: review.nullable().describe('The latest'),
    prompt: z.string().nullable().describe('The first one given. A list holds only its beginning'),
    tasks_total: count,
    started_at: time,
    updated_at: time,
    ended_at: time.nullable(),
    exit_code: z.int().nullable(),
    uploaded_by: z.string().nullable().describe('Null only when read from the local journal'),
    tree_complete: z.boolean().describe("The service holds every checkpoint's whole tree"),
    sealed_at: time.nullable(),
    hold: z.object({ by: z.string(), reason: z.string().nullable(), at: time }).nullable(),
    retain_until: time.nullable().describe('Null where runs are kept for ever'),
    url: z.string().nullable().describe('The review page. Null only when read from the local journal'),
  })
  .meta({ id: 'RunSummary' });

export const run = runSummary
  .extend({
    repos: z.array(repository),
    reply: z.string().nullable().describe('The last one given'),
    generations: z.array(generation),
    generations_total: count,
    scope: scopeTotals.extend({
      globs: z.array(z.string()),
      host_lanes: z.array(z.string()),
      violations: z.array(repositoryPath),
      excluded: z.array(repositoryPath),
    }),
    claims: claimTotals.extend({ unreported: z.array(repositoryPath), unobserved: z.array(repositoryPath) }),
    flags: z.array(flagCount.extend({ paths: z.array(repositoryPath) })),
    committed_only: z.array(repositoryPath).describe('Dirty at the start and then only committed: not counted'),
    committed_only_total: count,
    gaps: z.array(gap),
    gaps_total: count,
    tests: z.array(testRun).describe('Newest first'),
    tests_total: count,
  })
  .meta({ id: 'Run' });

export const runsAnswer = z.object({ runs: z.array(runSummary), next_cursor: nextCursor });
export const changesAnswer = z.object({ repositories: z.array(repository) });
export const pathsAnswer = z.object({ paths: z.array(repositoryPath), total: count, next_cursor: nextCursor });
export const omittedAnswer = z.object({ omitted: z.array(omission), total: count, next_cursor: nextCursor });

export type RepositorySummary = z.infer<typeof repositorySummary>;
export type Repository = z.infer<typeof repository>;
export type RunSummary = z.infer<typeof runSummary>;
export type Run = z.infer<typeof run>;
