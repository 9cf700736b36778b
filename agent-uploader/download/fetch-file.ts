import { createWriteStream, renameSync, rmSync, statSync } from 'node:fs';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf, RundiffError } from '../../shared/errors.ts';
import type { Upload } from '../../shared/format/fields.ts';
import { sha256OfFile } from '../../shared/sha256.ts';
import type { Connection } from '../delivery/api.ts';
import { isBusyStatus, Setback } from '../delivery/retry.ts';
import { explainDiskError, makePrivateDir } from '../state/files.ts';

export type Fetched = 'sound' | 'missing' | 'changed';

const PARTIAL_CONTENT = 206;
const NOTHING_THERE = 416;

const sizeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.size;

const matches = async (file: string, { size, sha256 }: Upload): Promise<boolean> =>
  sizeOf(file) === size && (await sha256OfFile(file)) === sha256;

function respond(url: string, from: number, { signal, stallSeconds }: Connection): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const headers = from > 0 ? { range: `bytes=${from}-` } : {};
    const options = { headers, signal, timeout: stallSeconds * 1000 };
    const request = (url.startsWith('https:') ? https : http).get(url, options, resolve).on('error', reject);
    request.on('timeout', () => request.destroy(new Error(`no byte moved for ${stallSeconds} s`)));
  });
}

/** Adds to `part` what it lacks. False where the store has no such object. */
async function extend(
  url: string,
  part: string,
  size: number,
  connection: Connection,
  onSize: (size: number) => void,
): Promise<boolean> {
  const from = sizeOf(part) ?? 0;
  if (from >= size) return true;
  const { origin } = new URL(url);
  try {
    const response = await respond(url, from, connection);
    const status = response.statusCode ?? 0;
    if (status !== 200 && status !== PARTIAL_CONTENT) {
      response.resume();
      if (status === 404 || status === NOTHING_THERE) return status === NOTHING_THERE;
      const message = `The storage at ${origin} answered ${status}.`;
      // S3 answers 400 or 403 once a URL, or the credentials that signed it, have run out.
      if (isBusyStatus(status) || status === 400 || status === 403) throw new Setback('transfer_failed', message);
      throw new RundiffError(
        'failed',
        'transfer_refused',
        `${message} Run \`rundiff doctor\` to check the deployment.`,
      );
    }
    let have = status === PARTIAL_CONTENT ? from : 0;
    const sink = createWriteStream(part, { flags: have > 0 ? 'a' : 'w', mode: 0o600 });
    const counted = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        have += chunk.length;
        onSize(have);
        yield chunk;
        // What is longer than recorded is wrong already, and must not fill the disk.
        if (have > size) return;
      }
    };
    await pipeline(counted(response), sink);
    return true;
  } catch (cause) {
    const known = explainDiskError(cause, part);
    if (known instanceof RundiffError) throw known;
    throw new Setback('transfer_failed', `The transfer with ${origin} failed (${messageOf(cause)}).`, { cause });
  }
}

/** Goes on from whatever an earlier try left. `file` appears only once it is whole and has the right hash. */
export async function fetchFile(
  url: string,
  expected: Upload,
  file: string,
  connection: Connection,
  onSize: (size: number) => void,
): Promise<Fetched> {
  if (await matches(file, expected)) return 'sound';
  const part = `${file}.part`;
  rmSync(file, { force: true });
  makePrivateDir(dirname(file));
  // What an earlier try left may be the part that is wrong, so it gets a second try from the start.
  for (let tries = sizeOf(part) ? 2 : 1; tries > 0; tries--) {
    if (!(await extend(url, part, expected.size, connection, onSize))) return 'missing';
    if (await matches(part, expected)) {
      renameSync(part, file);
      return 'sound';
    }
    rmSync(part, { force: true });
  }
  return 'changed';
}
