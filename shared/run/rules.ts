import type { Rules } from '../review/assess.ts';
import type { Timeline } from './timeline.ts';

/** What all the generations declared, as it bears on one repository. */
export function rulesOf({ generations, claims }: Timeline, repository: string): Rules {
  return {
    scope: [...new Set(generations.flatMap(({ start }) => start?.scope ?? []))],
    hostLanes: [...new Set(generations.flatMap(({ start }) => start?.host_lanes ?? []))],
    claims: claims?.filter((claim) => claim.repository === repository).map(({ path }) => path) ?? null,
  };
}
