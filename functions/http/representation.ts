import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

const COMPRESSIBLE = /^(text\/|image\/svg|application\/(\w+\+)?(json|javascript))/;
const SMALLEST_WORTH_COMPRESSING = 1024;

/** A GET's whole answer. Name `etag` and `content-type` in lower case. */
export class Content {
  constructor(
    readonly bytes: Buffer,
    readonly headers: Record<string, string>,
  ) {}
}

const withoutWeakness = (etag: string): string => etag.trim().replace(/^W\//, '');

function acceptsGzip(request: Request): boolean {
  return /(^|,)\s*gzip\s*(,|$|;\s*q=(1|0\.\d*[1-9]))/i.test(request.headers.get('accept-encoding') ?? '');
}

/** Gives a successful GET its ETag, a 304 or gzip. The tag is of the bytes sent, so a new redaction changes it. */
export async function negotiate(request: Request, { bytes, headers: given }: Content): Promise<Content | Response> {
  const etag = given.etag ?? `W/"${createHash('sha256').update(bytes).digest('base64url').slice(0, 27)}"`;
  const headers = { ...given, etag, vary: 'Accept, Accept-Encoding' };
  const held = request.headers.get('if-none-match')?.split(',') ?? [];
  if (held.map(withoutWeakness).includes(withoutWeakness(etag))) return new Response(null, { status: 304, headers });
  const isWorthIt = COMPRESSIBLE.test(given['content-type'] ?? '') && bytes.length >= SMALLEST_WORTH_COMPRESSING;
  if (!isWorthIt || !acceptsGzip(request)) return new Content(bytes, headers);
  return new Content(await promisify(gzip)(bytes, { level: 4 }), { ...headers, 'content-encoding': 'gzip' });
}
