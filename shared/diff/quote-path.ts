import { pathToBytes } from '../git/path.ts';
import { needsQuotes, quoteBytes } from './quote-bytes.ts';

/** A path as git prints it: in double quotes with C escapes, if it has a byte that is not plain ASCII. */
export function quotePath(path: string): string {
  return needsQuotes(path) ? quoteBytes(pathToBytes(path).toString('latin1')) : path;
}
