/** Each row's name and file, in the table's order. The file exports `measure`: see frame/row.ts. */
export const ROWS: Record<string, string> = {
  checkpoint: './machine/checkpoint.ts',
  'first-checkpoint': './machine/first-checkpoint.ts',
  bytes: './machine/bytes.ts',
  'first-push': './machine/first-push.ts',
  'upload-memory': './machine/upload-memory.ts',
};
