import { relative, resolve } from 'node:path';
import type { GitPath } from '../../shared/git/path.ts';
import type { Ending } from './plan.ts';
import type { Recording } from './recording.ts';
import { type Member, memberAround } from './roster.ts';

/**
 * A claim is a path from the root of the repository that the command runs in. Outside any, it may begin with a
 * repository's folder under `--repos`. One that fits no repository is kept as it is, and so reads as unobserved.
 */
export function resolveClaims(
  { settings, plan, wording }: Recording,
  roster: Member[],
  claims: readonly string[],
): NonNullable<Ending['claims']> {
  const home = memberAround(roster, settings.cwd);
  const fallback = home ?? roster[0];
  if (!fallback) return [];
  const bases = [...(home ? [] : plan.places.map(({ path }) => path)), fallback.workTree.root];
  return claims.filter(Boolean).map((claim) => {
    for (const path of bases.map((base) => resolve(base, claim))) {
      const { root, name } = memberAround(roster, path)?.workTree ?? {};
      if (root && name && root !== path)
        return { repository: name, path: wording.path(relative(root, path) as GitPath) };
    }
    return { repository: fallback.workTree.name, path: wording.path(claim as GitPath) };
  });
}
