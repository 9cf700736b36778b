import {
  closeSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { damagedState, explainDiskError } from '../state/files.ts';
import type { Run } from '../state/run.ts';
import type { JournalEvent } from './events.ts';

/** A place between two events: `count` events, or `offset` bytes, come before it. */
export interface JournalCursor {
  offset: number;
  count: number;
}

export const JOURNAL_START: JournalCursor = { offset: 0, count: 0 };

const NEWLINE = 0x0a;

function readFrom(fd: number, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
}

/**
 * The events after `from`, and the cursor after them. It needs no lock: a line counts only once its newline is there,
 * and such a line never changes.
 */
export function readJournal(run: Run, from = JOURNAL_START): { events: JournalEvent[]; cursor: JournalCursor } {
  const fd = openSync(run.journalFile, 'r');
  try {
    const { size } = fstatSync(fd);
    if (size < from.offset) throw damagedState(run.journalFile);
    const bytes = readFrom(fd, from.offset, size - from.offset);
    const events: JournalEvent[] = [];
    let at = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0; at = end + 1, end = bytes.indexOf(NEWLINE, at)) {
      try {
        events.push(JSON.parse(bytes.toString('utf8', at, end)));
      } catch (cause) {
        throw damagedState(`Line ${from.count + events.length + 1} of ${run.journalFile}`, cause);
      }
    }
    return { events, cursor: { offset: from.offset + at, count: from.count + events.length } };
  } finally {
    closeSync(fd);
  }
}

/** Whether any event comes after `cursor`. */
export function hasEventsAfter(run: Run, cursor: JournalCursor): boolean {
  return statSync(run.journalFile).size > cursor.offset && readJournal(run, cursor).events.length > 0;
}

function endOfLastLine(fd: number, size: number): number {
  for (let end = size; end > 0; end -= 4096) {
    const start = Math.max(0, end - 4096);
    const newline = readFrom(fd, start, end - start).lastIndexOf(NEWLINE);
    if (newline >= 0) return start + newline + 1;
  }
  return 0;
}

/** Appends and syncs, after dropping what a torn write left. The caller holds the run's `append` lock. */
export function appendToJournal(run: Run, events: JournalEvent[]): void {
  const fd = openSync(run.journalFile, 'a+');
  try {
    const { size } = fstatSync(fd);
    const whole = endOfLastLine(fd, size);
    if (whole < size) ftruncateSync(fd, whole);
    writeFileSync(fd, events.map((event) => `${JSON.stringify(event)}\n`).join(''));
    fdatasyncSync(fd);
  } catch (error) {
    throw explainDiskError(error, run.journalFile);
  } finally {
    closeSync(fd);
  }
}
