import { createHmac } from 'node:crypto';
import type { OmissionReason } from '../../shared/omissions.ts';

const STAND_IN_REASONS = ['too_large', 'unreadable', 'special', 'bad_name', 'filtered'] as const;
export type StandInReason = (typeof STAND_IN_REASONS)[number];

/** No larger blob is a stand-in. */
export const MAX_STAND_IN_BYTES = 96;

const STAND_IN = new RegExp(`^\\[rundiff: content not kept \\((${STAND_IN_REASONS.join('|')})\\) [0-9a-f]{32}\\]\\n$`);

/**
 * The line that takes the place of content. `identity` changes when the file does; `key` never leaves the machine, so
 * the line confirms no guess at it. Where nothing is being hidden the key is left out, so that the line stays the
 * same from one commit to the next.
 */
export function standIn(reason: StandInReason, identity: string, key: string): Buffer {
  const digest = createHmac('sha256', reason === 'filtered' || reason === 'bad_name' ? key : '')
    .update(identity)
    .digest('hex');
  return Buffer.from(`[rundiff: content not kept (${reason}) ${digest.slice(0, 32)}]\n`);
}

/** Why this blob stands in for a file's content, or null for ordinary content. */
export function standInReason(blob: Buffer): StandInReason | null {
  if (blob.length > MAX_STAND_IN_BYTES) return null;
  return (STAND_IN.exec(blob.toString('latin1'))?.[1] as StandInReason | undefined) ?? null;
}

export function hasStandIn(reason: OmissionReason): reason is StandInReason {
  return (STAND_IN_REASONS as readonly string[]).includes(reason);
}
