import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { RunSummary } from '../../../shared/api/runs.ts';
import type { RundiffClient } from '../../../shared/client/client.ts';
import { listLink } from '../app/address.ts';
import { useSession } from '../app/session.ts';
import { usePolling, useTitle } from '../ui/hooks.ts';
import { useLoad } from '../ui/load.ts';
import { stepThrough, useShortcuts } from '../ui/shortcuts.ts';
import { Failure, Loading } from '../ui/states.tsx';
import { Filters, filterOf } from './filters.tsx';
import { RunRow } from './run-row.tsx';

const RUNS_AT_A_TIME = 50;
const POLL_SECONDS = 15;
/** A filtered page may be empty and not the last. After this many, the reader decides whether to look further. */
const PAGES_AT_A_TIME = 5;

async function newestRuns(
  client: RundiffClient,
  query: URLSearchParams,
  batches: number,
): Promise<{ runs: RunSummary[]; more: boolean }> {
  const commit = query.get('commit');
  const listing = commit ? client.runsOfCommit(commit) : client.runs(filterOf(query));
  const runs: RunSummary[] = [];
  let pages = 0;
  for await (const page of listing.pages(RUNS_AT_A_TIME)) {
    runs.push(...page.runs);
    const enough = runs.length >= batches * RUNS_AT_A_TIME || ++pages >= batches * PAGES_AT_A_TIME;
    if (enough) return { runs, more: page.next_cursor !== null };
  }
  return { runs, more: false };
}

export function RunList({ query }: { query: URLSearchParams }): VNode {
  const { client } = useSession();
  const wanted = useMemo(() => ({ batches: 1 }), [String(query)]);
  const { value, error, busy, retry } = useLoad(() => newestRuns(client, query, wanted.batches), [client, wanted]);
  useTitle('Runs');
  usePolling(POLL_SECONDS * wanted.batches, () => busy || retry());
  useShortcuts({ j: () => stepThrough('.run-row', 1), k: () => stepThrough('.run-row', -1) });

  function showOlder(): void {
    wanted.batches++;
    retry();
  }

  return (
    <div class="run-list">
      <header>
        <h1>Runs</h1>
        {query.size > 0 && <a href={listLink()}>Clear filters</a>}
      </header>
      <Filters query={query} />
      {query.has('commit') && query.size > 1 && <p class="notice">A search by commit ignores the other filters.</p>}
      {error !== undefined && <Failure title="Couldn't load the runs" error={error} retry={retry} />}
      {!value && busy && <Loading what="the runs" />}
      {value && value.runs.length > 0 && (
        <ol class="card" aria-label="Runs">
          {value.runs.map((run) => (
            <RunRow key={run.id} run={run} />
          ))}
        </ol>
      )}
      {value?.runs.length === 0 && (
        <div class="card empty">
          {query.size > 0 ? (
            <p>{value.more ? 'None of the newest runs matches these filters.' : 'No run matches these filters.'}</p>
          ) : (
            <>
              <p>No runs yet. Record one in any repository:</p>
              <pre>rundiff run -- your-agent</pre>
            </>
          )}
        </div>
      )}
      {value?.more && (
        <button type="button" disabled={busy} onClick={showOlder}>
          Show older runs
        </button>
      )}
    </div>
  );
}
