import { acceptedBy } from '../../shared/audit/chain.ts';
import type { SweptRecord } from '../../shared/format/audit-records.ts';
import { derivedKey, logKey, logPrefix, runPrefix, sweptKey } from '../../shared/format/keys.ts';
import { FORMAT } from '../../shared/format/version.ts';
import type { RunId } from '../../shared/ids.ts';
import { mapInWaves } from '../../shared/in-waves.ts';
import type { RunState } from '../../shared/run/state.ts';
import { timelineOf } from '../../shared/run/timeline.ts';
import { DAY_MS, shifted } from '../../shared/time.ts';
import { whileClaimed } from '../audit/claims.ts';
import { damagedObject } from '../log/damage.ts';
import { readEntries } from '../log/entries.ts';
import { loadState } from '../log/load.ts';
import { lockAccepted } from '../log/lock.ts';
import { signRecord } from '../log/signed-record.ts';
import { getRun, type RunRow, runKey, runPartition } from '../runs/rows.ts';
import type { ListedObject, ObjectStore } from '../storage/object-store.ts';
import { forEachDueRun } from './due-runs.ts';
import type { Pass } from './pass.ts';

/** A machine that was cut off may come back within this time and finish what it had begun to send. */
export const ABANDONED_AFTER_MS = 7 * DAY_MS;
/** The row by which the sweep finds a run. */
const FINDING_ROW = 'list#updated';

export async function listed(objects: ObjectStore, prefix: string): Promise<ListedObject[]> {
  const found: ListedObject[] = [];
  for await (const object of objects.list(prefix)) found.push(object);
  return found;
}

/** Runs `work` while no writer can add to the run or base. A dry run changes nothing, and needs no such care. */
export async function undisturbed(pass: Pass, what: string, work: () => Promise<void>): Promise<void> {
  if (pass.options.dryRun) return work();
  const ran = await whileClaimed(pass.services, what, () => work().then(() => true));
  if (!ran) pass.note('kept', what, 'something is being added to it');
}

/** A log that has lost entries must not be taken at its word, or what they named would go too. */
async function wholeState({ services }: Pass, run: RunId): Promise<RunState | undefined> {
  const row = await services.table.get<RunRow>(runKey(run));
  const state = await loadState(services, run);
  if (!row || row.log_number <= (state?.head.number ?? -1)) return state;
  throw damagedObject(logKey(run, row.log_number), "is missing from the run's log");
}

export function removeAbandonedUploads(pass: Pass): Promise<void> {
  const { objects } = pass.services;
  const before = shifted(pass.now, -ABANDONED_AFTER_MS);
  async function unaccepted(run: RunId): Promise<string[]> {
    const stored = await listed(objects, runPrefix(run));
    const state = await wholeState(pass, run);
    if (!state || state.heard_at > before || state.hold?.held) return [];
    const accepted = new Set(
      (await readEntries(objects, run)).flatMap(({ entry }) => acceptedBy(entry).map(({ key }) => key)),
    );
    const isOldUpload = ({ key, modifiedAt }: ListedObject): boolean =>
      !key.startsWith(logPrefix(run)) && modifiedAt.toISOString() < before;
    return stored.filter((object) => isOldUpload(object) && !accepted.has(object.key)).map(({ key }) => key);
  }
  return forEachDueRun(pass, { name: 'uploads', afterMs: ABANDONED_AFTER_MS, repeats: 'each_sweep' }, async (run) => {
    if ((await unaccepted(run)).length === 0) return;
    await undisturbed(pass, run, async () => {
      for (const key of await unaccepted(run)) {
        if (pass.options.dryRun || (await objects.delete(key))) pass.note('upload_deleted', key);
        else pass.note('kept', key, 'it is locked');
      }
    });
  });
}

/** Why the run stays for now, though its period is over. A run is deleted whole or not at all. */
async function reasonToKeep({ services, now }: Pass, state: RunState): Promise<string | undefined> {
  if (state.hold?.held) return 'it is under a legal hold';
  const { objects } = services;
  const locks = await mapInWaves(await listed(objects, runPrefix(state.id)), ({ key }) => objects.lockOf(key));
  if (locks.some(({ legalHold }) => legalHold)) return 'one of its objects has a legal hold in the bucket';
  const until =
    locks
      .map(({ retention }) => retention?.until.toISOString() ?? '')
      .sort()
      .at(-1) ?? '';
  return until > now ? `it is locked until ${until}` : undefined;
}

async function recordSweep({ services, now }: Pass, state: RunState, days: number): Promise<void> {
  const { id, started_at, updated_at, head } = state;
  const remotes = [...new Set(timelineOf(state).repositories.flatMap((repository) => repository.remotes))];
  const record: SweptRecord = {
    format: FORMAT,
    type: 'swept',
    run_id: id,
    remotes,
    started_at,
    updated_at,
    head,
    retention_days: days,
    swept_at: now,
  };
  const options = { createOnly: true, retention: await lockAccepted(services, []) };
  await services.objects.put(sweptKey(id), await signRecord(services.signer, record), options);
}

/** The run's own row goes first, so that it is served no more, and the row that the sweep finds it by goes last. */
async function erase(pass: Pass, run: RunId): Promise<void> {
  const { objects, table } = pass.services;
  await table.delete(runKey(run));
  const stored = [...(await listed(objects, derivedKey(runPrefix(run)))), ...(await listed(objects, runPrefix(run)))];
  const gone = await mapInWaves(stored, ({ key }) => {
    pass.checkTime();
    return objects.delete(key);
  });
  if (gone.includes(false)) return pass.note('kept', run, 'an earlier version of one of its objects is locked');
  const pk = runPartition(run);
  const rows = await table.queryAll({ pk });
  await table.deleteMany(rows.filter(({ sk }) => sk !== FINDING_ROW).map(({ sk }) => ({ pk, sk })));
  await table.delete({ pk, sk: FINDING_ROW });
  pass.note('run_deleted', run);
}

export async function removeExpiredRuns(pass: Pass): Promise<void> {
  const { objects, table, settings } = pass.services;
  if (!settings.retention) return;
  const { days } = settings.retention;
  await forEachDueRun(pass, { name: 'expiry', afterMs: days * DAY_MS, repeats: 'until_gone' }, async (run) => {
    if ((await getRun(table, run))?.hold) return pass.note('kept', run, 'it is under a legal hold');
    await undisturbed(pass, run, async () => {
      // The signed record is the commit point: once it is there, the run takes no entry, and only has to be cleared.
      if (!(await objects.head(sweptKey(run)))) {
        const state = await wholeState(pass, run);
        if (!state || shifted(state.updated_at, days * DAY_MS) > pass.now) return;
        const reason = await reasonToKeep(pass, state);
        if (reason) return pass.note('kept', run, reason);
        if (!pass.options.dryRun) await recordSweep(pass, state, days);
      }
      if (pass.options.dryRun) pass.note('run_deleted', run);
      else await erase(pass, run);
    });
  });
}
