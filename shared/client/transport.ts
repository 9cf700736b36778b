import { type ErrorKind, messageOf, RundiffError } from '../errors.ts';

export interface ClientOptions {
  /** Where the service is, such as `https://rundiff.example.com`. */
  url: string;
  /** A function is asked before each request, for tokens that expire. */
  token: string | undefined | (() => string | Promise<string>);
  /** Seconds for each request, its body included. The default is 60. */
  timeout?: number;
  signal?: AbortSignal;
  fetch?: typeof fetch;
}

export type Query = Record<string, string | number | boolean | null | undefined | readonly string[]>;

export interface Call {
  query?: Query;
  /** Sent as JSON, which makes the request a POST unless `method` says otherwise. */
  body?: unknown;
  method?: string;
  headers?: Record<string, string>;
}

export interface Reply {
  status: number;
  headers: Headers;
  bytes: Uint8Array;
}

const KINDS: Record<number, ErrorKind> = {
  400: 'invalid',
  401: 'unauthenticated',
  403: 'forbidden',
  404: 'not_found',
  409: 'conflict',
  413: 'over_limit',
  416: 'invalid',
  429: 'unavailable',
  502: 'unavailable',
  503: 'unavailable',
  504: 'unavailable',
};

function serviceUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) {
    return url.origin + url.pathname.replace(/\/+$/, '');
  }
  throw new RundiffError(
    'invalid',
    'bad_url',
    'The service URL is not valid. Give one like https://rundiff.example.com, with no user name or password in it.',
  );
}

function parsed(reply: Reply): Record<string, unknown> | null {
  try {
    const value: unknown = JSON.parse(new TextDecoder().decode(reply.bytes));
    return typeof value === 'object' ? (value as Record<string, unknown> | null) : null;
  } catch {
    return null;
  }
}

/** Sends requests, and turns every way in which one can fail into a `RundiffError`. */
export class Transport {
  private readonly url: string;

  constructor(private readonly options: ClientOptions) {
    this.url = serviceUrl(options.url);
  }

  /** `field` is one that rundiff's answer always has. */
  async json<Answer>(path: string, field: keyof Answer & string, call: Call = {}): Promise<Answer> {
    const reply = await this.send(path, call);
    const answer = parsed(reply);
    if (!answer || !(field in answer)) throw this.foreign(reply);
    return answer as Answer;
  }

  /** `header` is one that rundiff's answer always has. */
  async bytes(path: string, header: string, call: Call = {}): Promise<Reply> {
    const reply = await this.send(path, call);
    if (!reply.headers.has(header)) throw this.foreign(reply);
    return reply;
  }

  private async send(path: string, call: Call): Promise<Reply> {
    const reply = await this.exchange(path, call, await this.token());
    if (reply.status >= 200 && reply.status < 300) return reply;
    const { error, code } = parsed(reply) ?? {};
    const kind = KINDS[reply.status] ?? 'failed';
    if (typeof error === 'string' && typeof code === 'string') throw new RundiffError(kind, code, error);
    if (kind !== 'unavailable') throw this.foreign(reply);
    throw new RundiffError(kind, 'service_unreachable', `${this.url} answered ${reply.status}. Try again shortly.`);
  }

  private async token(): Promise<string> {
    const given = this.options.token;
    const token = (typeof given === 'function' ? await given() : given)?.trim();
    if (!token) {
      throw new RundiffError('unauthenticated', 'missing_token', `No token for ${this.url}. Set RUNDIFF_TOKEN.`);
    }
    // fetch would refuse it too, but with the token in its message.
    if (/[^!-~]/.test(token)) {
      throw new RundiffError(
        'unauthenticated',
        'bad_token',
        'The token holds a space or a stray character. Copy it again.',
      );
    }
    return token;
  }

  private async exchange(path: string, call: Call, token: string): Promise<Reply> {
    const { timeout = 60, signal, fetch: send = fetch } = this.options;
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(call.query ?? {})) {
      for (const each of [value ?? []].flat()) query.append(name, String(each));
    }
    const deadline = AbortSignal.timeout(Math.ceil(timeout * 1000));
    const json = call.body !== undefined;
    try {
      const response = await send(`${this.url}${path}${query.size ? `?${query}` : ''}`, {
        method: call.method ?? (json ? 'POST' : 'GET'),
        headers: {
          authorization: `Bearer ${token}`,
          ...(json && { 'content-type': 'application/json' }),
          ...call.headers,
        },
        body: json ? JSON.stringify(call.body) : undefined,
        redirect: 'manual',
        signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
      });
      return {
        status: response.status,
        headers: response.headers,
        bytes: new Uint8Array(await response.arrayBuffer()),
      };
    } catch (cause) {
      signal?.throwIfAborted();
      const reason = deadline.aborted ? `no answer in ${timeout} s` : messageOf((cause as Error).cause ?? cause);
      const message = `Cannot reach ${this.url} (${reason}). Check the URL, and that the service is up.`;
      throw new RundiffError('unavailable', 'service_unreachable', message, { cause });
    }
  }

  private foreign(reply: Reply): RundiffError {
    const message = `${this.url} answered ${reply.status}, but not as rundiff does. Check the URL.`;
    return new RundiffError('failed', 'not_rundiff', message);
  }
}
