import type { StoredObject } from '../../shared/format/fields.ts';
import type { EntryBody } from '../../shared/format/log-entry.ts';
import type { Services } from '../services.ts';
import type { Retention } from '../storage/object-store.ts';
import { mapInWaves } from './in-waves.ts';

const DAY_MS = 86_400_000;

/** The uploads that an entry makes part of the record. */
export function acceptedBy(entry: EntryBody): StoredObject[] {
  if (entry.type === 'manifest') return [entry.manifest, ...entry.steps];
  if (entry.type === 'tree') return entry.base ? [entry.fill, entry.base.bundle] : [entry.fill];
  return entry.type === 'hold' ? entry.base_copies : [];
}

/**
 * Locks the versions that a signed record is about to name, and gives the lock for the record itself. It comes before
 * the record's PUT, so that nothing is ever recorded and not locked.
 */
export async function lockAccepted(services: Services, accepted: StoredObject[]): Promise<Retention | undefined> {
  const { objects, settings, clock } = services;
  if (!settings.retention) return undefined;
  const until = new Date(clock.now().getTime() + settings.retention.days * DAY_MS);
  const retention = { mode: settings.retention.mode, until };
  await mapInWaves(accepted, ({ key, version }) => objects.retain(key, retention, version ?? undefined));
  return retention;
}
