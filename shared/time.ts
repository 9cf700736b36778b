export const DAY_SECONDS = 86_400;
export const DAY_MS = DAY_SECONDS * 1000;

/** The units of an age such as 12h. */
export const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600, d: DAY_SECONDS, w: 7 * DAY_SECONDS };

export const shifted = (time: Date | string, ms: number): string =>
  new Date(new Date(time).getTime() + ms).toISOString();
