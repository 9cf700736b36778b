import { uint8s } from './slab.ts';

/** Picks where a block of `size` lines ends, from `highest` to `lowest`. */
export type ChooseEnd = (size: number, highest: number, lowest: number) => number;

/** A run of changed lines. It can move by a line wherever the line that it gives up equals the one that it takes. */
class Block {
  start = 0;
  end = 0;
  /** How many unchanged lines are above it, which places it in the other file too. */
  gap = 0;

  constructor(
    private readonly symbols: Int32Array,
    private readonly changed: Uint8Array,
  ) {}

  /** Moves on to the next run, if there is one. */
  findNext(): boolean {
    const start = this.changed.indexOf(1, this.end);
    if (start < 0) return false;
    this.gap += start - this.end;
    this.start = this.end = start;
    this.absorbBelow();
    return true;
  }

  moveUp(): boolean {
    const { symbols, changed } = this;
    if (this.start === 0 || symbols[this.start - 1] !== symbols[this.end - 1]) return false;
    changed[--this.start] = 1;
    changed[--this.end] = 0;
    this.gap--;
    while (this.start > 0 && changed[this.start - 1]) this.start--;
    return true;
  }

  moveDown(): boolean {
    const { symbols, changed } = this;
    if (this.end === symbols.length || symbols[this.start] !== symbols[this.end]) return false;
    changed[this.start++] = 0;
    changed[this.end] = 1;
    this.gap++;
    this.absorbBelow();
    return true;
  }

  private absorbBelow(): void {
    while (this.end < this.changed.length && this.changed[this.end]) this.end++;
  }
}

/** For each count of unchanged lines, whether changed lines come next. */
function gapsWithChanges(changed: Uint8Array): Uint8Array {
  const gaps = uint8s(changed.length + 1);
  for (let line = 0, gap = 0; line < changed.length; line++) {
    if (changed[line]) gaps[gap] = 1;
    else gap++;
  }
  return gaps;
}

/**
 * Many edit scripts are equally short. This picks the one that reads best: blocks of changed lines join where they
 * can, then sit opposite a change in the other file, or else where `chooseEnd` says.
 */
export function slideBlocks(
  symbols: Int32Array,
  changed: Uint8Array,
  changedInOther: Uint8Array,
  chooseEnd: ChooseEnd,
): void {
  const facesChange = gapsWithChanges(changedInOther);
  const block = new Block(symbols, changed);
  while (block.findNext()) {
    let size: number;
    let highest: number;
    let lowestFacing: number | undefined;
    // Sweep its whole range, again whenever it has swallowed a neighbour.
    do {
      size = block.end - block.start;
      while (block.moveUp());
      highest = block.end;
      lowestFacing = undefined;
      do {
        if (facesChange[block.gap]) lowestFacing = block.end;
      } while (block.moveDown());
    } while (size !== block.end - block.start);

    if (block.end === highest) continue;
    const end = lowestFacing ?? chooseEnd(size, highest, block.end);
    while (block.end > end) block.moveUp();
  }
}
