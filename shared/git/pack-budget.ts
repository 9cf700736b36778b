import { checkLimit, GiB } from '../limits.ts';
import { tooMuchWork } from './damage.ts';

/** Resolving deltas reads some bytes again. An honest pack repeats each about once. */
const REWORK_FACTOR = 4;
const FREE_REWORK_BYTES = 1 * GiB;

/** Counts the work that a pack asks for, before that work is done. */
export class PackBudget {
  inflatedBytes = 0;
  private reworkBytes = 0;

  constructor(private readonly maxInflatedBytes: number) {}

  spendOnObject(size: number): void {
    checkLimit('file_bytes', size);
    this.inflatedBytes += size;
    checkLimit('inflated_bundle_bytes', this.inflatedBytes);
    if (this.inflatedBytes <= this.maxInflatedBytes) return;
    throw tooMuchWork(
      `The bundle inflates past the limit inflated_bundle_bytes (${this.maxInflatedBytes} for this kind of bundle). See docs/limits.md for how to stay under it.`,
    );
  }

  spendOnRework(bytes: number): void {
    this.reworkBytes += bytes;
    if (this.reworkBytes <= FREE_REWORK_BYTES + REWORK_FACTOR * this.inflatedBytes) return;
    throw tooMuchWork(
      "The bundle's deltas lie too far from their bases to be resolved in bounded memory. Pack it with git pack-objects.",
    );
  }
}
