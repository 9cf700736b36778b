import { RundiffError } from '../../shared/errors.ts';
import type { Destination } from '../outbox/receipts.ts';
import { readUserFile } from '../settings/config-file.ts';
import { requireService, type Settings } from '../settings/settings.ts';
import { type Connection, callApi } from './api.ts';
import { Setback } from './retry.ts';

export type TokenProvider = () => Promise<string>;

/** Renewing at half the lifetime leaves room for a slow request, and for clocks that differ. */
const RENEW_AT = 0.5;

async function githubIdToken(
  requestUrl: string,
  token: string,
  audience: string,
  connection: Connection,
): Promise<string> {
  try {
    const { origin, pathname, searchParams } = new URL(requestUrl);
    const query = { ...Object.fromEntries(searchParams), audience };
    return (await callApi<{ value: string }>({ ...connection, url: origin, token }, pathname, 'value', { query }))
      .value;
  } catch (cause) {
    if (cause instanceof Setback || connection.signal.aborted) throw cause;
    const message =
      'GitHub Actions gave no OIDC token. Give the job the permission `id-token: write`, or set RUNDIFF_TOKEN.';
    throw new RundiffError('unauthenticated', 'no_oidc_token', message, { cause });
  }
}

function idTokenSource({ oidcTokenFile, oidcAudience, env }: Settings, connection: Connection): TokenProvider | null {
  // Read each time, since Kubernetes replaces the file before its token expires.
  if (oidcTokenFile) return async () => readUserFile('the OIDC token file', oidcTokenFile).trim();
  const { ACTIONS_ID_TOKEN_REQUEST_URL: url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: token } = env;
  return url && token ? () => githubIdToken(url, token, oidcAudience, connection) : null;
}

/** The token that is set, or else short-lived ones for this run, in exchange for the machine's OIDC identity. */
export function tokenProvider(settings: Settings, { url, run }: Destination, connection: Connection): TokenProvider {
  const idToken = settings.token ? null : idTokenSource(settings, connection);
  if (!idToken) return async () => requireService(settings).token;

  let current: { token: Promise<string>; renewAt: number } | undefined;
  async function exchange(idToken: string): Promise<string> {
    const asked = Date.now();
    const call = { body: { id_token: idToken, run_id: run } };
    const service = { ...connection, url, token: null };
    const answer = await callApi<{ token: string; expires_at: string }>(service, '/api/oidc/token', 'token', call);
    if (current) current.renewAt = asked + (Date.parse(answer.expires_at) - asked) * RENEW_AT;
    return answer.token;
  }
  return () => {
    if (!current || !(Date.now() < current.renewAt)) {
      const token = idToken().then(exchange);
      current = { token, renewAt: Number.POSITIVE_INFINITY };
      token.catch(() => {
        current = undefined;
      });
    }
    return current.token;
  };
}
