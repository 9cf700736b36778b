import { randomUUID } from 'node:crypto';
import type { IncomingMessage, RequestListener } from 'node:http';
import { buffer } from 'node:stream/consumers';

export const LAMBDA_PAYLOAD_BYTES = 6 * 1024 * 1024;

/** Payload format 2.0, as an HTTP API sends it: the path decoded, and a body in base64 unless its type is text. */
async function eventOf(request: IncomingMessage) {
  const [encodedPath, rawQueryString = ''] = request.url.split('?');
  const rawPath = decodeURIComponent(encodedPath);
  const body = await buffer(request);
  const isBase64Encoded = body.length > 0 && !/json|^text/.test(request.headers['content-type'] ?? '');
  return {
    version: '2.0',
    rawPath,
    rawQueryString,
    headers: request.headers,
    requestContext: {
      domainName: 'rundiff.example.com',
      requestId: randomUUID(),
      stage: '$default',
      http: { method: request.method, path: rawPath, protocol: 'HTTP/1.1', sourceIp: '127.0.0.1' },
    },
    body: body.length > 0 ? body.toString(isBase64Encoded ? 'base64' : 'utf8') : undefined,
    isBase64Encoded,
  };
}

/** `routes` maps the stack's route keys to the functions behind them. */
export function gateway(routes: Map<string, (event: object) => Promise<unknown>>): RequestListener {
  return async (request, response) => {
    const event = await eventOf(request);
    const fits = (key) =>
      new RegExp(`^${key.replace(/\{\w+\}/g, '[^/]+')}$`).test(`${request.method} ${event.rawPath}`);
    const routeKey = [...routes.keys()].find(fits) ?? '$default';
    try {
      const result = await routes.get(routeKey)({ ...event, routeKey });
      if (Buffer.byteLength(JSON.stringify(result)) > LAMBDA_PAYLOAD_BYTES)
        throw new Error('The result is over 6 MiB.');
      const body = Buffer.from(result.body, result.isBase64Encoded ? 'base64' : 'utf8');
      response.writeHead(result.statusCode, { ...result.headers, connection: 'close' }).end(body);
    } catch (error) {
      response.writeHead(502).end(String(error));
    }
  };
}
