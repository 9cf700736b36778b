import { type Box, Frontier, type Point } from './frontier.ts';
import { int32s } from './slab.ts';

/** Up to this many edits from each corner, the search is exact. */
const EXACT_COST = 256;
/** A long run is trusted when the path to it passed this many lines for each edit. */
const LINES_PER_EDIT = 4;
/** Some seconds of work. What is unmatched by then is shown as replaced, which is true but not minimal. */
const MAX_STEPS = 1e9;

/** A box that is known to be cheap is searched to the end. */
interface Problem extends Box {
  exact: boolean;
}

interface Split {
  point: Point;
  exactBefore: boolean;
  exactAfter: boolean;
}

/** The power of two above the square root. */
export function roughSquareRoot(value: number): number {
  return 2 ** Math.ceil((32 - Math.clz32(value)) / 2);
}

function reversed(symbols: Int32Array): Int32Array {
  const copy = int32s(symbols.length);
  for (let at = 0; at < copy.length; at++) copy[at] = symbols[copy.length - 1 - at] as number;
  return copy;
}

/**
 * Finds a common subsequence by Myers' divide and conquer, and reports each run of it. It is the longest unless that
 * is dear to find: then the search settles for a good split where git's does.
 */
export function findMatches(
  old: Int32Array,
  now: Int32Array,
  onMatch: (x: number, y: number, length: number) => void,
): void {
  if (old.length === 0 || now.length === 0) return;
  const forward = new Frontier(old, now, -1);
  const backward = new Frontier(reversed(old), reversed(now), 1);
  const maxCost = Math.max(EXACT_COST, roughSquareRoot(old.length + now.length + 3));
  let steps = 0;

  const mirrored = ({ x, y }: Point): Point => ({ x: old.length - x, y: now.length - y });
  const metAt = (point: Point): Split => ({ point, exactBefore: true, exactAfter: true });
  const reachedForward = (point: Point): Split => ({ point, exactBefore: true, exactAfter: false });
  const reachedBackward = (point: Point): Split => ({ point: mirrored(point), exactBefore: false, exactAfter: true });

  function settle(cost: number): Split | undefined {
    if (cost > EXACT_COST && (forward.sawLongRun || backward.sawLongRun)) {
      const ahead = forward.afterLongRun(LINES_PER_EDIT * cost);
      if (ahead) return reachedForward(ahead);
      const behind = backward.afterLongRun(LINES_PER_EDIT * cost);
      if (behind) return reachedBackward(behind);
    }
    if (cost < maxCost) return undefined;
    const ahead = forward.furthest();
    const behind = backward.furthest();
    return ahead.score > behind.score ? reachedForward(ahead) : reachedBackward(behind);
  }

  function split({ left, right, top, bottom, exact }: Problem): Split {
    forward.begin({ left, right, top, bottom });
    backward.begin({
      left: old.length - right,
      right: old.length - left,
      top: now.length - bottom,
      bottom: now.length - top,
    });
    // The parity of the whole cost says during whose step the frontiers can meet.
    const costIsOdd = (right - left + bottom - top) % 2 === 1;
    for (let cost = 1; ; cost++) {
      forward.step();
      const ahead = costIsOdd && forward.meeting(backward);
      if (ahead) return metAt(ahead);
      backward.step();
      const behind = !costIsOdd && backward.meeting(forward);
      if (behind) return metAt(mirrored(behind));
      steps += forward.width + backward.width;
      const settled = !exact && settle(cost);
      if (settled) return settled;
    }
  }

  const problems: Problem[] = [{ left: 0, right: old.length, top: 0, bottom: now.length, exact: false }];
  for (let problem = problems.pop(); problem; problem = problems.pop()) {
    let { left, right, top, bottom } = problem;
    for (; left < right && top < bottom && old[left] === now[top]; top++) left++;
    for (; left < right && top < bottom && old[right - 1] === now[bottom - 1]; bottom--) right--;
    onMatch(problem.left, problem.top, left - problem.left);
    onMatch(right, bottom, problem.right - right);
    if (left === right || top === bottom || steps > MAX_STEPS) continue;
    const { point, exactBefore, exactAfter } = split({ left, right, top, bottom, exact: problem.exact });
    const { x, y } = point;
    problems.push(
      { left: x, right, top: y, bottom, exact: exactAfter },
      { left, right: x, top, bottom: y, exact: exactBefore },
    );
  }
}
