import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

const COMPRESSIBLE = /^(text\/|image\/svg|application\/(\w+\+)?(json|javascript))/;
const SMALLEST_WORTH_COMPRESSING = 1024;

const withoutWeakness = (etag: string): string => etag.trim().replace(/^W\//, '');

function acceptsGzip(request: Request): boolean {
  return /(^|,)\s*gzip\s*(,|$|;\s*q=(1|0\.\d*[1-9]))/i.test(request.headers.get('accept-encoding') ?? '');
}

/** Gives a successful GET its ETag, a 304 or gzip. The tag is of the bytes sent, so a new redaction changes it. */
export async function negotiate(request: Request, body: Buffer, headers: Headers): Promise<Response> {
  const etag = headers.get('etag') ?? `W/"${createHash('sha256').update(body).digest('base64url').slice(0, 27)}"`;
  headers.set('etag', etag);
  headers.append('vary', 'Accept, Accept-Encoding');
  const held = request.headers.get('if-none-match')?.split(',') ?? [];
  if (held.map(withoutWeakness).includes(withoutWeakness(etag))) {
    headers.delete('content-length');
    return new Response(null, { status: 304, headers });
  }
  const compressible = COMPRESSIBLE.test(headers.get('content-type') ?? '') && !headers.has('content-encoding');
  if (!compressible || body.length < SMALLEST_WORTH_COMPRESSING || !acceptsGzip(request)) {
    return new Response(body as BodyInit, { headers });
  }
  headers.set('content-encoding', 'gzip');
  headers.delete('content-length');
  return new Response((await promisify(gzip)(body, { level: 4 })) as BodyInit, { headers });
}
