import { RundiffError } from '../errors.ts';

/** The version of everything that rundiff stores: bucket, table, local state and exports. */
export const FORMAT = 1;

/** Refuses, by name, a record that another release wrote in a form that this one does not know. */
export function checkFormat(what: string, record: unknown): void {
  const format = typeof record === 'object' && record !== null && 'format' in record ? record.format : undefined;
  if (format === FORMAT) return;
  throw new RundiffError(
    'failed',
    'unknown_format',
    `${what} has format version ${JSON.stringify(format ?? null)}, and this rundiff reads version ${FORMAT}. Upgrade rundiff.`,
  );
}
