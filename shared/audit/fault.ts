export const FAULT_CODES = [
  'missing',
  'changed',
  'unexpected',
  'bad_signature',
  'unknown_key',
  'broken_chain',
  'tree_incomplete',
  'wrong_diffstat',
  'run_missing',
] as const;

export interface Fault {
  /** A key in the bucket, or a path in an export. */
  file: string;
  code: (typeof FAULT_CODES)[number];
  /** Completes a sentence that starts with the file. */
  problem: string;
}

export const missing = (file: string): Fault => ({ file, code: 'missing', problem: 'is missing' });

export const changed = (file: string, problem = 'does not have the SHA-256 that was signed'): Fault => ({
  file,
  code: 'changed',
  problem,
});
