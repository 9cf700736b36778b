import type { RepositorySummary, RunSummary } from '../api/runs.ts';
import { sumBy } from '../collections.ts';
import type { RepositoryRecord, RunRecord } from '../run/records.ts';
import { scopeVerdict } from './assess.ts';
import type { Lens } from './lens.ts';
import { presentReview } from './present-timeline.ts';
import { FILE_FLAGS } from './vocabulary.ts';

/** What an answer says of a run that is not in the run's own record. */
export interface Circumstances extends Pick<RunSummary, 'url' | 'retain_until'> {
  now: string;
}

/** Far shorter than the stored beginning, whose own cut may have fallen inside a secret. */
const PROMPT_PREVIEW_LENGTH = 280;

function preview(prompt: string | null): string | null {
  const characters = [...(prompt ?? '')];
  return characters.length > PROMPT_PREVIEW_LENGTH ? `${characters.slice(0, PROMPT_PREVIEW_LENGTH).join('')}…` : prompt;
}

export function presentRepository(lens: Lens, repository: RepositoryRecord): RepositorySummary {
  const { head_sha, start, end, files_changed, insertions, deletions } = repository;
  return {
    name: lens.text(repository.name),
    remote: lens.text(repository.remote),
    branch: lens.text(repository.branch),
    head_sha,
    start_sha: start.sha,
    end_sha: end.sha,
    start_checkpoint: start.id,
    end_checkpoint: end.id,
    files_changed,
    insertions,
    deletions,
    provisional: repository.provisional,
    behind: repository.behind,
    omitted_total: repository.omitted_total,
    tested: repository.tested,
  };
}

export function presentSummary(lens: Lens, run: RunRecord, { now, url, retain_until }: Circumstances): RunSummary {
  const repos = run.repos.filter(({ name }) => lens.sees(name));
  const sum = (count: (repository: RepositoryRecord) => number): number => sumBy(repos, count);
  const violations_total = sum(({ totals }) => totals.violations);
  const flags: RunSummary['flags'] = [
    ...FILE_FLAGS.map((flag) => ({
      flag,
      // An omitted folder or an unchanged file is in no diff, and must not be missed either.
      total: sum(({ flagged, omitted_total }) => (flag === 'omitted' ? omitted_total : (flagged[flag] ?? 0))),
    })),
    { flag: 'capture_gap', total: lens.visibility ? sum(({ gaps_total }) => gaps_total) : run.gaps_total },
    { flag: 'discontinuous', total: run.discontinuous_total },
  ];
  return {
    id: run.id,
    agent_id: lens.text(run.agent_id),
    status: run.status === 'running' && run.silent_at !== null && run.silent_at <= now ? 'interrupted' : run.status,
    repos: repos.map((repository) => presentRepository(lens, repository)),
    labels: Object.fromEntries(Object.entries(run.labels).map(([key, value]) => [lens.text(key), lens.text(value)])),
    scope: {
      verdict: scopeVerdict({
        declared: run.scope_declared,
        violated: violations_total > 0,
        unverified: run.end_missed || repos.some(({ unverified, behind }) => unverified || behind !== null),
      }),
      violations_total,
      excluded_total: sum(({ totals }) => totals.excluded),
    },
    claims: {
      declared: run.claims_declared,
      unreported_total: sum(({ totals }) => totals.unreported),
      unobserved_total: sum(({ totals }) => totals.unobserved),
    },
    flags: flags.filter(({ total }) => total > 0),
    review: run.review && presentReview(lens, run.review),
    prompt: preview(lens.prose(run.prompt)),
    tasks_total: sum(({ tasks_total }) => tasks_total),
    started_at: run.started_at,
    updated_at: run.updated_at,
    ended_at: run.ended_at,
    exit_code: run.exit_code,
    uploaded_by: lens.text(run.owner.name),
    tree_complete: repos.length > 0 && repos.every(({ tree_complete }) => tree_complete),
    sealed_at: run.sealed_at,
    hold: run.hold && { by: lens.text(run.hold.by.name), reason: lens.prose(run.hold.reason), at: run.hold.at },
    retain_until,
    url,
  };
}
