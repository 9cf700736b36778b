import type { ReadOptions } from '../read/open-source.ts';
import { usageError } from '../settings/usage-error.ts';
import { JSON_FLAG } from './command.ts';
import type { Output } from './output.ts';
import { PAGER_FLAG } from './pager.ts';

export const READING_FLAGS = {
  local: { help: "Read this machine's checkpoints, even where a service is set." },
  ...PAGER_FLAG,
  ...JSON_FLAG,
} as const;

export function readOptions({ local }: { local: boolean }, out: Output): ReadOptions {
  return { local, onNotice: (notice) => out.notice(notice) };
}

export function wholeNumber(flag: string, given: string | undefined): number | undefined {
  if (given === undefined || /^\d{1,9}$/.test(given)) return given === undefined ? undefined : Number(given);
  throw usageError(`--${flag} takes a whole number.`);
}
