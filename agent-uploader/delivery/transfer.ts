import { open } from 'node:fs/promises';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { messageOf, RundiffError } from '../../shared/errors.ts';
import { KiB } from '../../shared/limits.ts';
import { type Connection, isWrongAddress } from './api.ts';
import { isBusyStatus, Setback } from './retry.ts';

export type Body = { size: number } & ({ file: string } | { bytes: Buffer });

export interface SignedUrl {
  url: string;
  headers: Record<string, string>;
}

interface Reply {
  status: number;
  retryAfter: string | undefined;
  bytes: Buffer;
}

const CHUNK_BYTES = 256 * KiB;
const ALREADY_THERE = 412;
/** S3's words for a URL or its credentials having run out, and for a body that came too slowly. */
const WORTH_A_NEW_URL = /expired|RequestTimeout|RequestTimeTooSkewed|IncompleteBody/i;

/** One buffer serves a whole file: a stream's would wait for the garbage collector by the hundred megabytes. */
async function writeBody(request: ClientRequest, body: Body, onBytes: (count: number) => void): Promise<void> {
  const write = (bytes: Buffer): Promise<void> =>
    new Promise((resolve, reject) => {
      // A request that is destroyed may never call back.
      const onClose = (): void => reject(new Error('the connection closed'));
      request.once('close', onClose).write(bytes, (error) => {
        request.off('close', onClose);
        if (error) return reject(error);
        onBytes(bytes.length);
        resolve();
      });
    });
  if ('bytes' in body) await write(body.bytes);
  else {
    const file = await open(body.file);
    try {
      const room = Buffer.allocUnsafe(Math.min(body.size, CHUNK_BYTES));
      for (let read = await file.read(room); read.bytesRead > 0; read = await file.read(room)) {
        await write(room.subarray(0, read.bytesRead));
      }
    } finally {
      await file.close();
    }
  }
  request.end();
}

/** Node's own client, since `fetch` tells neither of a stall nor of how much has been sent. */
function exchange(
  { url, headers }: SignedUrl,
  upload: { body: Body; onBytes(count: number): void } | null,
  { signal, stallSeconds }: Connection,
): Promise<Reply> {
  const { origin, protocol } = new URL(url);
  return new Promise<Reply>((resolve, reject) => {
    const request = (protocol === 'https:' ? https : http).request(url, {
      method: upload ? 'PUT' : 'GET',
      headers: { ...headers, ...(upload && { 'content-length': upload.body.size }) },
      timeout: stallSeconds * 1000,
      signal,
    });
    const fail = (cause: unknown): void => {
      const message = `The transfer with ${origin} failed (${messageOf(cause)}).`;
      const advice = `${message} Check that this machine can reach the service's storage.`;
      reject(
        isWrongAddress(cause) ? new RundiffError('failed', 'bad_url', advice) : new Setback('transfer_failed', message),
      );
    };
    request.on('error', fail);
    request.on('timeout', () => request.destroy(new Error(`no byte moved for ${stallSeconds} s`)));
    request.on('response', (response: IncomingMessage) => {
      buffer(response).then((bytes) => {
        resolve({ status: response.statusCode ?? 0, retryAfter: response.headers['retry-after'], bytes });
        // The store may answer before it has read the body.
        if (!request.writableEnded) request.destroy();
      }, fail);
    });
    if (!upload) return void request.end();
    writeBody(request, upload.body, upload.onBytes).catch((error) => request.destroy(error));
  });
}

function failureOf(url: string, { status, retryAfter, bytes }: Reply): RundiffError {
  const text = bytes.toString('utf8', 0, 2048);
  // Only the code: the rest of S3's answer can quote the signed request.
  const code = /(?:<Code>|"code":")(\w+)/.exec(text)?.[1];
  const message = `The storage at ${new URL(url).origin} answered ${status}${code ? ` (${code})` : ''}.`;
  if (isBusyStatus(status) || status === 403 || status === 409 || WORTH_A_NEW_URL.test(text)) {
    return new Setback('transfer_failed', message, { retryAfter });
  }
  return new RundiffError('failed', 'transfer_refused', `${message} Run \`rundiff doctor\` to check the deployment.`);
}

export async function putObject(
  target: SignedUrl,
  body: Body,
  connection: Connection,
  onBytes: (count: number) => void,
): Promise<void> {
  const reply = await exchange(target, { body, onBytes }, connection);
  if ((reply.status < 200 || reply.status >= 300) && reply.status !== ALREADY_THERE) throw failureOf(target.url, reply);
}

export async function getObject(url: string, connection: Connection): Promise<Buffer> {
  const reply = await exchange({ url, headers: {} }, null, connection);
  if (reply.status !== 200) throw failureOf(url, reply);
  return reply.bytes;
}
