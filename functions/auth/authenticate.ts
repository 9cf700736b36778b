import { RundiffError } from '../../shared/errors.ts';
import { VERSION_KEY, type VersionRow } from '../secrets/rows.ts';
import type { Services } from '../services.ts';
import { isJwt, principalOfJwt } from './federation.ts';
import type { Principal } from './principal.ts';
import { keyOfToken, matchesHash, principalOfRow, type TokenRow } from './tokens.ts';

const FIRST_ADMIN: Principal = { owner: 'admin', name: 'admin', scopes: ['admin'] };

async function identify(services: Services, token: string, row: TokenRow | undefined): Promise<Principal> {
  if (row && matchesHash(token, row.hash)) return principalOfRow(row, services.clock.now());
  if (isJwt(token)) return principalOfJwt(services, token);
  if (matchesHash(token, await services.adminTokenHash())) return FIRST_ADMIN;
  const message = 'This service does not know that token. Check RUNDIFF_TOKEN, and that the URL is the right service.';
  throw new RundiffError('unauthenticated', 'bad_token', message);
}

/** One round trip reads both the token and the secrets' version, which whatever is redacted needs next. */
export async function authenticate(
  services: Services,
  authorization: string | undefined,
  { withSecrets } = { withSecrets: true },
): Promise<{ principal: Principal; secretsVersion?: VersionRow | null }> {
  const token = /^Bearer +(\S+) *$/i.exec(authorization ?? '')?.[1];
  if (token === undefined) {
    const message = 'This needs a token. Set RUNDIFF_TOKEN, or send the header "Authorization: Bearer <token>".';
    throw new RundiffError('unauthenticated', 'missing_token', message);
  }
  const tokenKey = keyOfToken(token);
  const keys = [...(tokenKey ? [tokenKey] : []), ...(withSecrets ? [VERSION_KEY] : [])];
  const rows = await services.table.getMany<VersionRow & TokenRow>(keys);
  const principal = await identify(services, token, tokenKey ? rows[0] : undefined);
  return withSecrets ? { principal, secretsVersion: rows.at(-1) ?? null } : { principal };
}
