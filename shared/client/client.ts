import { FILE_PIECE_BYTES, HEADERS, repositoryAddress, runPath } from '../api/addressing.ts';
import type { Verification } from '../api/audit.ts';
import type { AgentTrace, BlameAnswer, BlameRange, ChangedFile, Diff, FilesAnswer } from '../api/changes.ts';
import type { OmittedPath, Page, RepositoryPath } from '../api/common.ts';
import type { MatchAnswer, MatchRequest, Review, ReviewRequest } from '../api/reviews.ts';
import type { Repository, Run, RunSummary } from '../api/runs.ts';
import type { Checkpoint, Gap, Generation, Task, TestRun } from '../api/timeline.ts';
import type { Identity } from '../api/tokens.ts';
import { RundiffError } from '../errors.ts';
import type { FileFlag, PathList } from '../review/vocabulary.ts';
import { Listing } from './listing.ts';
import type { DiffOptions, DiffTarget, FileFilter, FileName, Paging, RunFilter, Span } from './queries.ts';
import { type ClientOptions, type Query, Transport } from './transport.ts';

interface Address {
  path: string;
  query: Query;
}

const ofRun = (run: string, route: string, query: Query = {}): Address => ({ path: `${runPath(run)}/${route}`, query });

function ofRepository(run: string, repository: string, route: string, query: Query = {}): Address {
  const address = repositoryAddress(run, repository);
  return { path: `${address.path}/${route}`, query: { ...query, ...address.query } };
}

function ofDiff(run: string, target: DiffTarget, options: DiffOptions): Address {
  if ('task' in target) {
    return ofRun(run, `tasks/${encodeURIComponent(target.task)}/diff`, { ...options, repository: target.repository });
  }
  return ofRepository(run, target.repository, 'diff', { ...options, from: target.from, to: target.to });
}

/** Reads and reviews runs over HTTP, in Node or in a browser. Every failure is a `RundiffError`. */
export class RundiffClient {
  private readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
  }

  /** Who the token is, and what it may do. */
  whoami(): Promise<Identity> {
    return this.transport.json<Identity>('/api/whoami', 'scopes');
  }

  /** Newest first. */
  runs(filter: RunFilter = {}): Listing<'runs', RunSummary> {
    return this.list('runs', { path: '/api/runs', query: filter });
  }

  runsOfCommit(sha: string): Listing<'runs', RunSummary> {
    return this.list('runs', { path: `/api/commits/${encodeURIComponent(sha)}`, query: {} });
  }

  run(run: string): Promise<Run> {
    return this.transport.json<Run>(runPath(run), 'repos');
  }

  async repositories(run: string): Promise<Repository[]> {
    const path = `${runPath(run)}/changes`;
    return (await this.transport.json<{ repositories: Repository[] }>(path, 'repositories')).repositories;
  }

  generations(run: string): Listing<'generations', Generation> {
    return this.list('generations', ofRun(run, 'generations'));
  }

  tasks(run: string): Listing<'tasks', Task> {
    return this.list('tasks', ofRun(run, 'tasks'));
  }

  checkpoints(run: string): Listing<'checkpoints', Checkpoint> {
    return this.list('checkpoints', ofRun(run, 'checkpoints'));
  }

  gaps(run: string): Listing<'gaps', Gap> {
    return this.list('gaps', ofRun(run, 'gaps'));
  }

  tests(run: string): Listing<'tests', TestRun> {
    return this.list('tests', ofRun(run, 'tests'));
  }

  /** The whole of a list that the run's record cuts short. */
  paths(run: string, list: PathList | FileFlag): Listing<'paths', RepositoryPath> {
    return this.list('paths', ofRun(run, `paths/${list}`));
  }

  omitted(run: string, repository: string): Listing<'omitted', OmittedPath> {
    return this.list('omitted', ofRepository(run, repository, 'omitted'));
  }

  files(run: string, repository: string, filter: FileFilter = {}): Listing<'files', ChangedFile, FilesAnswer> {
    return this.list('files', ofRepository(run, repository, 'files', filter));
  }

  /** One piece of a diff, as text: at most 256 KiB. */
  diff(run: string, target: DiffTarget, options: DiffOptions = {}): Promise<Diff> {
    const { path, query } = ofDiff(run, target, options);
    return this.transport.json<Diff>(path, 'diff', { query });
  }

  /** A whole diff, byte for byte, in pieces. */
  async *patch(run: string, target: DiffTarget, options: DiffOptions = {}): AsyncGenerator<Uint8Array> {
    let cursor = options.cursor;
    do {
      const { path, query } = ofDiff(run, target, { ...options, cursor });
      const reply = await this.transport.bytes(path, HEADERS.truncated, { query, headers: { accept: 'text/x-diff' } });
      yield reply.bytes;
      cursor = reply.headers.get(HEADERS.nextCursor);
    } while (cursor);
  }

  /** A file's whole redacted content, in pieces. The default checkpoint is `end`. */
  async *content(
    run: string,
    repository: string,
    file: FileName & { checkpoint?: string },
  ): AsyncGenerator<Uint8Array> {
    let { checkpoint } = file;
    let version: string | null | undefined;
    for (let [at, size] = [0, 1]; at < size; ) {
      const name = { path: file.path, path_base64: file.path_base64, checkpoint };
      const { path, query } = ofRepository(run, repository, 'file', name);
      const headers = { range: `bytes=${at}-${at + FILE_PIECE_BYTES - 1}` };
      const reply = await this.transport.bytes(path, HEADERS.checkpoint, { query, headers });
      version ??= reply.headers.get('etag');
      if (version !== reply.headers.get('etag')) {
        const message = 'What is redacted in this file changed while it was being read. Read it again.';
        throw new RundiffError('conflict', 'stale_cursor', message);
      }
      yield reply.bytes;
      checkpoint = reply.headers.get(HEADERS.checkpoint) ?? checkpoint;
      size = Number(reply.headers.get('content-range')?.split('/')[1] ?? 0);
      at += reply.bytes.length;
    }
  }

  blame(run: string, repository: string, file: FileName & Span): Listing<'ranges', BlameRange, BlameAnswer> {
    return this.list('ranges', ofRepository(run, repository, 'blame', file));
  }

  agentTrace(run: string, repository: string, file: FileName & Span & Paging = {}): Promise<AgentTrace> {
    const { path, query } = ofRepository(run, repository, 'agent-trace', file);
    return this.transport.json<AgentTrace>(path, 'files', { query });
  }

  /** Newest first. */
  reviews(run: string): Listing<'reviews', Review> {
    return this.list('reviews', ofRun(run, 'reviews'));
  }

  review(run: string, request: ReviewRequest): Promise<Review> {
    return this.transport.json<Review>(`${runPath(run)}/reviews`, 'decision', { body: request });
  }

  match(request: MatchRequest): Promise<MatchAnswer> {
    return this.transport.json<MatchAnswer>('/api/match', 'files', { body: request });
  }

  /** The service's own check of the run's log and stored checksums, with its seal, hold and retention. */
  verification(run: string): Promise<Verification> {
    return this.transport.json<Verification>(`${runPath(run)}/verification`, 'faults');
  }

  private list<Key extends string, Item, Answer extends Page<Key, Item>>(
    key: Key,
    { path, query }: Address,
  ): Listing<Key, Item, Answer> {
    return new Listing(key, (paging) => this.transport.json<Answer>(path, key, { query: { ...query, ...paging } }));
  }
}
