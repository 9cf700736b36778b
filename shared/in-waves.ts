const WIDTH = 32;

/**
 * `Promise.all` over many items, with few under way at once. After a failure it starts no more. Of several failures it
 * throws one that is not passing, so that no caller tries again in vain.
 */
export async function mapInWaves<Item, Result>(
  items: readonly Item[],
  each: (item: Item, at: number) => Promise<Result>,
  width: number = WIDTH,
  isPassing: (failure: unknown) => boolean = () => false,
): Promise<Result[]> {
  const results = new Array<Result>(items.length);
  let next = 0;
  async function work(): Promise<void> {
    try {
      for (let at = next++; at < items.length; at = next++) results[at] = await each(items[at] as Item, at);
    } finally {
      next = items.length;
    }
  }
  // Every worker is waited for, so that nothing is still writing once the caller has failed.
  const settled = await Promise.allSettled(Array.from({ length: Math.min(width, items.length) }, work));
  const failures = settled.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
  if (failures.length > 0) throw failures.find((failure) => !isPassing(failure)) ?? failures[0];
  return results;
}
