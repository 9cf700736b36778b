import { RundiffError } from '../../shared/errors.ts';
import { bareGit } from './runner.ts';

const OLDEST = { major: 2, minor: 30 };

let accepted: { path: string | undefined; version: string } | undefined;

/** The version of the git on PATH. Throws `git_missing` or `git_too_old`. */
export async function requireGit(): Promise<string> {
  const path = process.env.PATH;
  if (accepted && accepted.path === path) return accepted.version;
  const answer = await bareGit().text(['version']);
  const [version = answer, major, minor] = /(\d+)\.(\d+)\S*/.exec(answer) ?? [];
  if (Number(major) > OLDEST.major || (Number(major) === OLDEST.major && Number(minor) >= OLDEST.minor)) {
    accepted = { path, version };
    return version;
  }
  throw new RundiffError(
    'failed',
    'git_too_old',
    `git ${version} is too old. Install git ${OLDEST.major}.${OLDEST.minor} or later.`,
  );
}
