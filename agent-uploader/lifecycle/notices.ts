import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../shared/errors.ts';
import { makePrivateDir } from '../state/files.ts';
import type { Run } from '../state/run.ts';

/** True the first time that any process of the run asks about `topic`, so that a notice is not given per command. */
export function isNews(run: Run, topic: string): boolean {
  try {
    const said = makePrivateDir(join(run.dir, 'said'));
    writeFileSync(join(said, createHash('sha1').update(topic).digest('hex')), '', { flag: 'wx' });
    return true;
  } catch (error) {
    return !hasCode(error, 'EEXIST');
  }
}
