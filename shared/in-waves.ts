const WIDTH = 32;

/** `Promise.all` over many items, with few under way at once. After a failure it starts no more. */
export async function mapInWaves<Item, Result>(
  items: readonly Item[],
  each: (item: Item, at: number) => Promise<Result>,
  width: number = WIDTH,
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
  for (const outcome of settled) if (outcome.status === 'rejected') throw outcome.reason;
  return results;
}
