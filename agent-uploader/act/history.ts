import { groupBy } from '../../shared/collections.ts';
import { RundiffError } from '../../shared/errors.ts';
import type { GitPath } from '../../shared/git/path.ts';
import { commandOf } from '../../shared/run/own-tasks.ts';
import { isOwnGeneration, type JournalEvent, type LocalCheckpoint } from '../journal/events.ts';
import { readJournal } from '../journal/journal.ts';
import type { Run } from '../state/run.ts';

/** A checkpoint with its place in the journal. */
export type Point = LocalCheckpoint & { number: number };

/** One repository's part of a turn. */
export interface Stretch {
  repository: string;
  /** Null where no checkpoint comes before it. */
  from: Point | null;
  /** Null for the tree as it is now. */
  to: Point | null;
  /** The checkpoint that is missing, and for which the nearest one stands. */
  missed: 'start' | 'end' | null;
  /** rundiff's own tasks that ran inside it, whose changes are not the task's. */
  except?: { from: Point; to: Point }[];
}

/** What `undo` takes back at once: a task, or a generation that has none. */
export interface Turn {
  id: string;
  kind: 'task' | 'generation';
  /** Its first and last event's numbers. One that has not ended has only a first. */
  first: number;
  last: number;
  ended: boolean;
  at: string;
  prompt: string | null;
  stretches: Stretch[];
}

type Numbered = JournalEvent & { number: number };
type TaskEvent = Extract<Numbered, { call_id: unknown }>;

export const nameOf = ({ kind, id }: Pick<Turn, 'kind' | 'id'>): string =>
  kind === 'task' ? `task ${id}` : id.replace('-', ' ');

/** This machine's journal of a run, as checkpoints and turns. */
export class History {
  readonly events: Numbered[];
  readonly points: Point[];
  /** Every task, rundiff's own included. */
  readonly tasks: Turn[];
  /** The agent's generations, whole. */
  readonly generations: Turn[];

  constructor(readonly run: Run) {
    this.events = readJournal(run).events.map((event, number) => ({ ...event, number }));
    this.points = this.events.filter((event) => event.type === 'checkpoint');
    const ofCalls = this.events.filter((event): event is TaskEvent => 'call_id' in event && event.call_id !== null);
    this.tasks = [...groupBy(ofCalls, ({ call_id }) => call_id as string)].map(([id, own]) => this.task(id, own));
    setActsApart(this.tasks);
    const starts = this.events.filter((event) => event.type === 'generation_start');
    this.generations = starts
      .filter(({ generation }) => !isOwnGeneration(generation))
      .map((start, nth) => this.generation(start, nth + 1));
  }

  /** What can be taken back, oldest first. An undo or a redo is not itself a turn. */
  turns(): Turn[] {
    const isAgents = ({ id }: Turn): boolean => !commandOf(id);
    const hasTasks = this.tasks.some(isAgents);
    const untasked = this.generations.flatMap((generation) => {
      const until = generation.ended ? generation.last : (this.generationAfter(generation) ?? Infinity);
      const inside = this.tasks.filter(({ first }) => first > generation.first && first < until);
      if (inside.some(isAgents)) return [];
      const turn = inside[0] ? cutAt(generation, inside[0]) : generation;
      // Beside tasks, only a generation that is known to have changed something is worth a step.
      return hasTasks && turn.stretches.every(({ from, to }) => !to || from?.tree === to.tree) ? [] : [turn];
    });
    const tasks = this.tasks.filter(({ id }) => !['undo', 'redo'].includes(commandOf(id) ?? ''));
    return [...tasks, ...untasked].sort((a, b) => a.last - b.last);
  }

  requireTurn(id: string): Turn {
    const turn = this.turns().find((each) => each.id === id);
    if (turn) return turn;
    const message = `Run ${this.run.id} has no task ${JSON.stringify(id)} on this machine. See \`rundiff checkpoints\`.`;
    throw new RundiffError('not_found', 'unknown_call', message);
  }

  /** Masked, as in the journal. */
  omittedAt(point: Point): Set<GitPath> {
    const omitted = new Set<GitPath>();
    for (const each of this.points.filter(({ leg, number }) => leg === point.leg && number <= point.number)) {
      for (const path of each.omitted.removed) omitted.delete(path);
      for (const { path } of each.omitted.added) omitted.add(path);
    }
    return omitted;
  }

  private generationAfter({ first }: Turn): number | undefined {
    return this.events.find(({ type, number }) => type === 'generation_start' && number > first)?.number;
  }

  private task(id: string, events: TaskEvent[]): Turn {
    const [first, last] = [events[0] as TaskEvent, events.at(-1) as TaskEvent];
    const stretches = [...groupBy(events, ({ repository }) => repository)].map(([repository, own]): Stretch => {
      const start = own[0] as TaskEvent;
      const end = own.find(({ kind }) => kind === 'task_end');
      if (start.type === 'checkpoint' && end?.type === 'checkpoint')
        return { repository, from: start, to: end, missed: null };
      const points = this.points.filter((point) => point.repository === repository);
      const from = points.findLast(({ number }) => number <= start.number) ?? null;
      const missed = start.type === 'gap' ? 'start' : 'end';
      // A task whose start was missed ends with an interim checkpoint, just before its gap.
      const standIn = points.findLast(({ number }) => number > start.number && number < (end?.number ?? 0));
      const endsIt = ({ kind, call_id }: Point): boolean => kind !== 'interim' && !commandOf(call_id ?? '');
      const next = points.find((point) => point.number > (end ?? start).number && (end || endsIt(point)));
      return { repository, from, to: (missed === 'start' ? standIn : undefined) ?? next ?? null, missed };
    });
    const prompt = (first.type === 'checkpoint' && first.prompt) || null;
    const ended = last.kind === 'task_end';
    return { id, kind: 'task', first: first.number, last: last.number, ended, at: first.at, prompt, stretches };
  }

  private generation(start: Extract<Numbered, { type: 'generation_start' }>, nth: number): Turn {
    const { generation, number: first, at } = start;
    const end = this.events.findLast((event) => event.type === 'generation_end' && event.generation === generation);
    const own = this.points.filter((point) => point.generation === generation);
    const stretches = [...groupBy(own, ({ repository }) => repository)].map(([repository, points]): Stretch => {
      const [from, latest] = [points[0] as Point, points.at(-1) as Point];
      if (end && latest.kind !== 'start' && latest.kind !== 'interim')
        return { repository, from, to: latest, missed: null };
      const next = this.points.find((point) => point.repository === repository && point.number > latest.number);
      return { repository, from, to: next ?? null, missed: end || next ? 'end' : null };
    });
    const [id, prompt] = [`generation-${nth}`, start.prompt ?? null];
    return { id, kind: 'generation', first, last: end?.number ?? first, ended: Boolean(end), at, prompt, stretches };
  }
}

/** A harness may call `undo` from inside a turn. Undoing that turn must not bring the undone work back. */
function setActsApart(tasks: readonly Turn[]): void {
  const acts = tasks.filter(({ id }) => commandOf(id)).flatMap(({ stretches }) => stretches);
  for (const stretch of tasks.filter(({ id }) => !commandOf(id)).flatMap(({ stretches }) => stretches)) {
    const [first, last] = [stretch.from?.number ?? Infinity, stretch.to?.number ?? Infinity];
    stretch.except = acts.flatMap(({ from, to }) =>
      from && to && from.leg === stretch.from?.leg && from.number >= first && to.number <= last ? [{ from, to }] : [],
    );
  }
}

/** A generation's turn stops where rundiff first changed its files. */
function cutAt(generation: Turn, act: Turn): Turn {
  const stretches = generation.stretches.map((stretch) => {
    const to = act.stretches.find(({ repository }) => repository === stretch.repository)?.from;
    return to ? { ...stretch, to, missed: null } : stretch;
  });
  return { ...generation, last: generation.first, stretches };
}
