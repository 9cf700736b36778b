import { createHmac, randomBytes } from 'node:crypto';
import { isBinary } from '../../shared/diff/content.ts';
import { marker } from '../../shared/secrets/secret.ts';

/** The number given to each hidden line, by its salted hash. Plain JSON; it must never leave the machine. */
export interface LineNumbers {
  /** Goes into each marker. Every table counts from 1, so without it two unrelated files could read as a rename. */
  readonly name: string;
  readonly salt: string;
  readonly hashes: string[];
}

export function createLineNumbers(name = ''): LineNumbers {
  return { name, salt: randomBytes(16).toString('base64'), hashes: [] };
}

/**
 * A deny-listed file as it may be uploaded: each line that `committed` lacks is a numbered marker. New lines are added to
 * `lineNumbers`, which the caller saves before using the result. Committed lines may hold secret values, so mask after.
 */
export function maskDeniedFile(content: Buffer, committed: Buffer | undefined, lineNumbers: LineNumbers): Buffer {
  if (committed?.equals(content)) return content;
  const numbers = new Map(lineNumbers.hashes.map((hash, at) => [hash, at + 1]));
  const markerFor = (hidden: string): string => {
    const hash = createHmac('sha256', lineNumbers.salt).update(hidden, 'latin1').digest('base64url').slice(0, 16);
    if (!numbers.has(hash)) numbers.set(hash, lineNumbers.hashes.push(hash));
    return marker('denied', lineNumbers.name, String(numbers.get(hash)));
  };
  const text = content.toString('latin1');
  // The zero byte keeps the stand-in binary, so that it counts no lines either.
  if (isBinary(content)) return Buffer.from(`${markerFor(text)}\0\n`);
  const kept = new Set(committed?.toString('latin1').split('\n'));
  const lines = text.split('\n');
  const isAfterLastBreak = (line: string, at: number): boolean => line === '' && at === lines.length - 1;
  const masked = lines.map((line, at) => (kept.has(line) || isAfterLastBreak(line, at) ? line : markerFor(line)));
  return Buffer.from(masked.join('\n'), 'latin1');
}
