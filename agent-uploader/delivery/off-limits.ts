import { RundiffError } from '../../shared/errors.ts';
import type { CheckpointEvent } from '../../shared/format/manifest.ts';
import { remoteMatches } from '../../shared/remote.ts';
import type { Receipts } from '../outbox/receipts.ts';
import type { Shipment } from '../outbox/shipment.ts';

// The service refuses a whole manifest for one checkpoint of a remote that the token is not for. So that the other
// repositories still arrive, such a leg goes as gaps from there on: its later steps would build on what was refused.

const GAP_REASON = "The checkpoint was taken, but the token may not upload for this repository's remote.";

export function isOffLimits(receipts: Receipts, leg: string, number: number): boolean {
  return (receipts.get('off_limits') ?? []).some((each) => each.leg === leg && each.from <= number);
}

/** Event `number` as this destination takes it. */
export async function eventFor(shipment: Shipment, receipts: Receipts, number: number): ReturnType<Shipment['event']> {
  const item = await shipment.event(number);
  if (item.event.type !== 'checkpoint' || !isOffLimits(receipts, item.event.leg, number)) return item;
  const { at, generation, repository, kind, call_id } = item.event;
  return { event: { type: 'gap', at, generation, repository, kind, call_id, reason: GAP_REASON }, step: null };
}

/**
 * Notes the legs among `refused` that `remotes` do not cover, and gives whether that leaves something worth sending.
 * A token that is for none of the run's repositories is simply the wrong one.
 */
export async function setAside(
  shipment: Shipment,
  receipts: Receipts,
  refused: { number: number; checkpoint: CheckpointEvent }[],
  remotes: readonly string[],
): Promise<boolean> {
  const isCovered = ({ remote }: CheckpointEvent): boolean => remotes.some((each) => remoteMatches(each, remote));
  const firsts = await Promise.all(shipment.legs.map(({ event }) => shipment.event(event)));
  if (!firsts.some(({ event }) => event.type === 'checkpoint' && isCovered(event))) return false;
  const fresh = refused
    .filter(({ checkpoint }) => !isCovered(checkpoint))
    .map(({ number: from, checkpoint: { leg, repository, remote } }) => ({ leg, from, repository, remote }))
    .filter(({ leg }, at, all) => all.findIndex((each) => each.leg === leg) === at);
  if (fresh.length > 0) receipts.set('off_limits', [...(receipts.get('off_limits') ?? []), ...fresh]);
  return fresh.length > 0;
}

/** The refusal that stands once all else is stored, if any leg was set aside. */
export function offLimitsRefusal(receipts: Receipts): RundiffError | null {
  const legs = receipts.get('off_limits') ?? [];
  const names = new Set(
    legs.map(({ repository, remote }) => `${JSON.stringify(repository)} (${remote ?? 'no remote'})`),
  );
  if (names.size === 0) return null;
  const message = `This token may not upload for ${[...names].join(', ')}. The rest of run ${receipts.destination.run} is stored, and lists those checkpoints as gaps. To store them too, get a token that may, and run \`rundiff push --as NEW_RUN\`.`;
  return new RundiffError('forbidden', 'wrong_remote', message);
}
