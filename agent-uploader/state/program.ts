import { fileURLToPath } from 'node:url';

/** The build defines it: the file that runs rundiff's command line, from the file that this code ends up in. */
declare const BUILT_PROGRAM_FILE: string | undefined;

/** The command that starts this rundiff again, for the background worker and for hooks. */
export function programCommand(): [node: string, script: string] {
  if (typeof BUILT_PROGRAM_FILE === 'string') return [process.execPath, BUILT_PROGRAM_FILE];
  return [process.execPath, fileURLToPath(new URL('../../dist/rundiff.cjs', import.meta.url))];
}
