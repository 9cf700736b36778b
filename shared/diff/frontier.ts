import { int32s } from './slab.ts';

/** A part of the edit graph: x runs over the old file's lines, y over the new file's. Ends are exclusive. */
export interface Box {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface ScoredPoint extends Point {
  score: number;
}

/** A run of equal lines this long is taken to be no accident. */
const LONG_RUN = 20;
const UNREACHED = -1;

/**
 * The furthest points that paths of one cost reach from a box's top left corner, one for each diagonal x - y (Myers,
 * "An O(ND) Difference Algorithm and Its Variations", 1986). The search from the opposite corner is another frontier,
 * over both files reversed.
 */
export class Frontier {
  /** Whether the last step slid along a long run. */
  sawLongRun = false;
  private box: Box = { left: 0, right: 0, top: 0, bottom: 0 };
  private low = 0;
  private high = 0;
  /** The x reached on diagonal k is at k + zero. */
  private readonly reach: Int32Array;
  private readonly zero: number;

  constructor(
    private readonly old: Int32Array,
    private readonly now: Int32Array,
    /** Which way diagonals are visited, and so who wins a tie: -1 from the highest, 1 from the lowest. */
    private readonly order: 1 | -1,
  ) {
    this.reach = int32s(old.length + now.length + 3);
    this.zero = now.length + 1;
  }

  get width(): number {
    return (this.high - this.low) / 2 + 1;
  }

  begin(box: Box): void {
    this.box = box;
    this.low = this.high = box.left - box.top;
    this.reach[this.low + this.zero] = box.left;
  }

  /** Allows one more edit. */
  step(): void {
    const { old, now, reach, zero } = this;
    const { left, right, top, bottom } = this.box;
    if (this.low > left - bottom) reach[--this.low - 1 + zero] = UNREACHED;
    else this.low++;
    if (this.high < right - top) reach[++this.high + 1 + zero] = UNREACHED;
    else this.high--;

    this.sawLongRun = false;
    for (let k = this.editUntilMatch(this.low); k <= this.high; k = this.editUntilMatch(k + 2)) {
      const from = reach[k + zero] as number;
      let x = from + 1;
      while (x < right && x - k < bottom && old[x] === now[x - k]) x++;
      if (x - from > LONG_RUN) this.sawLongRun = true;
      reach[k + zero] = x;
    }
  }

  /**
   * Moves on by one edit along every second diagonal from `first`, and stops at the first that then has equal lines. A
   * hard diff spends most of its time here, and V8 makes this loop a third quicker with no other loop inside it.
   */
  private editUntilMatch(first: number): number {
    const { old, now, reach, zero, high } = this;
    const { right, bottom } = this.box;
    let k = first;
    for (let lower = reach[k + zero - 1] as number; k <= high; k = (k + 2) | 0) {
      const higher = reach[(k + zero + 1) | 0] as number;
      // The larger of lower + 1 and higher, with no branch: on unrelated lines it cannot be predicted.
      const lead = (lower + 1 - higher) | 0;
      const x = (higher + (lead & ~(lead >> 31))) | 0;
      const y = (x - k) | 0;
      reach[(k + zero) | 0] = x;
      if (x < right && y < bottom && old[x] === now[y]) break;
      lower = higher;
    }
    return k;
  }

  /** The first point at which this frontier has met or passed the opposite one. */
  meeting(opposite: Frontier): Point | undefined {
    const { old, reach, zero, order } = this;
    const mirror = old.length - this.now.length;
    const low = Math.max(this.low, mirror - opposite.high);
    const high = Math.min(this.high, mirror - opposite.low);
    for (let k = order > 0 ? low : high; k >= low && k <= high; k += 2 * order) {
      const x = reach[k + zero] as number;
      if (x + (opposite.reach[mirror - k + zero] as number) >= old.length) return { x, y: x - k };
    }
    return undefined;
  }

  /** The best point that ends a long run, if it scores over `minimum` for progress less drift from the first diagonal. */
  afterLongRun(minimum: number): Point | undefined {
    const { left, right, top, bottom } = this.box;
    return this.best(minimum, (x, y, best) => {
      const score = 2 * Math.min(x - left, y - top);
      if (score <= best || score < 2 * LONG_RUN || x >= right || y >= bottom) return undefined;
      for (let back = 1; back <= LONG_RUN; back++) if (this.old[x - back] !== this.now[y - back]) return undefined;
      return { x, y, score };
    });
  }

  /** The point that has passed the most lines. */
  furthest(): ScoredPoint {
    const { left, right, top, bottom } = this.box;
    return this.best(-Infinity, (x, y, best) => {
      const overshoot = Math.max(0, x - right, y - bottom);
      const score = x - left + y - top - 2 * overshoot;
      return score > best ? { x: x - overshoot, y: y - overshoot, score } : undefined;
    }) as ScoredPoint;
  }

  private best(
    minimum: number,
    improve: (x: number, y: number, best: number) => ScoredPoint | undefined,
  ): ScoredPoint | undefined {
    const { low, high, order } = this;
    let best: ScoredPoint | undefined;
    for (let k = order > 0 ? low : high; k >= low && k <= high; k += 2 * order) {
      const x = this.reach[k + this.zero] as number;
      best = improve(x, x - k, best?.score ?? minimum) ?? best;
    }
    return best;
  }
}
