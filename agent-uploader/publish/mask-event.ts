import type { GitPath } from '../../shared/git/path.ts';
import type { JournalEvent } from '../journal/events.ts';

type Mask = (text: string) => string;

/** A marker can be longer than its value, and the format bounds each field. */
const MAX = { name: 255, remote: 512, label: 128, line: 1024, reason: 2048, command: 4096, prose: 16_384 };
const MAX_ID_LENGTH = 128;

/** A marker's brackets and colons are not valid in an id. */
export function maskId<Id extends string>(id: Id, mask: Mask): Id {
  const masked = mask(id);
  if (masked === id) return id;
  return masked
    .replace(/[[\]]/g, '')
    .replace(/[^\w-]/g, '-')
    .slice(0, MAX_ID_LENGTH) as Id;
}

/** The event with every text masked that a person or an agent could have written. */
export function maskEvent<Event extends JournalEvent>(original: Event, mask: Mask): Event {
  const within = (most: number, text: string): string => {
    const masked = mask(text);
    return masked.length > most ? `${masked.slice(0, most - 1)}…` : masked;
  };
  const line = (text: string): string => within(MAX.line, text);
  const inPath = (path: GitPath): GitPath => mask(path) as GitPath;
  const event: JournalEvent = { ...original };
  if ('repository' in event) event.repository = within(MAX.name, event.repository);
  if ('call_id' in event) event.call_id &&= maskId(event.call_id, mask);
  if ('prompt' in event) event.prompt &&= within(MAX.prose, event.prompt);
  if ('reply' in event) event.reply &&= within(MAX.prose, event.reply);

  switch (event.type) {
    case 'generation_start':
      event.labels = Object.fromEntries(
        Object.entries(event.labels).map(([key, value]) => [within(MAX.label, key), line(value)]),
      );
      event.scope = event.scope.map(line);
      event.host_lanes = event.host_lanes.map(line);
      break;
    case 'generation_end':
      event.claims &&= event.claims.map(({ repository, path }) => ({
        repository: within(MAX.name, repository),
        path: inPath(path),
      }));
      break;
    case 'checkpoint':
      event.remote &&= within(MAX.remote, event.remote);
      event.branch &&= line(event.branch);
      event.dirty = { added: event.dirty.added.map(inPath), removed: event.dirty.removed.map(inPath) };
      event.omitted = {
        added: event.omitted.added.map((omission) => ({ ...omission, path: inPath(omission.path) })),
        removed: event.omitted.removed.map(inPath),
      };
      event.commits = event.commits.map((commit) => ({ ...commit, paths: commit.paths.map(inPath) }));
      break;
    case 'gap':
      event.reason = within(MAX.reason, event.reason);
      break;
    case 'test':
      event.command = within(MAX.command, event.command);
      event.output = within(MAX.prose, event.output);
      break;
    case 'commit':
    case 'heartbeat':
      break;
    default:
      event satisfies never;
  }
  return event as Event;
}
