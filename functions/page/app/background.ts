const LANES = 3;

const waiting: (() => void)[] = [];
let busy = 0;

/** For requests that only add detail. A few run at a time, so that they never hold up one that the reader made. */
export async function inBackground<Answer>(request: () => Promise<Answer>): Promise<Answer> {
  if (busy < LANES) busy++;
  else await new Promise<void>((start) => waiting.push(start));
  try {
    return await request();
  } finally {
    // The newest is nearest to where the reader is now.
    const next = waiting.pop();
    if (next) next();
    else busy--;
  }
}
