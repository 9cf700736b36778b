/** Each row's name and file, in the table's order. The file exports `measure`: see frame/row.ts. */
export const ROWS: Record<string, string> = {
  'upload-memory': './machine/upload-memory.ts',
};
