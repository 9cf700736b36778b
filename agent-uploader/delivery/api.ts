import { type Call, Transport } from '../../shared/client/transport.ts';
import { hasCode, RundiffError } from '../../shared/errors.ts';
import { isBusyStatus, Setback } from './retry.ts';

export interface Connection {
  signal: AbortSignal;
  /** How long a request may go without a byte in either direction. */
  stallSeconds: number;
}

/** Waiting mends none of these: the host has no such name, or does not speak TLS that can be trusted. */
const WRONG_ADDRESS = /^(ENOTFOUND|ERR_SSL_WRONG_VERSION_NUMBER|ERR_TLS_CERT_\w+|\w*CERT_\w+|UNABLE_TO_\w+)$/;

export function isWrongAddress(error: unknown): boolean {
  for (let each = error; each instanceof Error; each = each.cause) {
    if (each.message === 'bad port' || WRONG_ADDRESS.test(String((each as { code?: unknown }).code))) return true;
  }
  return false;
}

/** One JSON request, whose failure is either a `Setback` or a refusal. A null token sends none. */
export async function callApi<Answer>(
  { url, token, signal, stallSeconds }: Connection & { url: string; token: string | null },
  path: string,
  field: keyof Answer & string,
  call: Call,
): Promise<Answer> {
  let response: Response | undefined;
  const noteResponse: typeof fetch = async (input, init) => {
    const headers = new Headers(init?.headers);
    if (token === null) headers.delete('authorization');
    response = await fetch(input, { ...init, headers });
    return response;
  };
  const transport = new Transport({ url, token: token ?? 'none', signal, timeout: stallSeconds, fetch: noteResponse });
  try {
    return await transport.json<Answer>(path, field, call);
  } catch (error) {
    if (!(error instanceof RundiffError) || error instanceof Setback) throw error;
    if (isWrongAddress(error)) throw new RundiffError('failed', 'bad_url', error.message, { cause: error });
    if (error.kind === 'unavailable' || (response && isBusyStatus(response.status))) {
      const retryAfter = response?.headers.get('retry-after');
      const fromGateway = hasCode(error, 'not_rundiff');
      const message = fromGateway ? `${url} answered ${response?.status}.` : error.message;
      throw new Setback(fromGateway ? 'service_unreachable' : error.code, message, { cause: error, retryAfter });
    }
    // A request that the service finds invalid is a refusal, and not the user's wrong usage.
    throw error.kind === 'invalid' ? new RundiffError('failed', error.code, error.message, { cause: error }) : error;
  }
}
