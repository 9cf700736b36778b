import { readUserFile } from '../settings/config-file.ts';
import type { Settings } from '../settings/settings.ts';

/** The credentials that rundiff was given, to be masked like any secret. */
export function ownTokens({ token, oidcTokenFile }: Settings): (string | undefined)[] {
  return [token ?? undefined, oidcTokenFile ? contentOf(oidcTokenFile) : undefined];
}

/** A missing file must not cost a checkpoint. The upload names it. */
function contentOf(file: string): string | undefined {
  try {
    return readUserFile('the OIDC token file', file).trim();
  } catch {
    return undefined;
  }
}
