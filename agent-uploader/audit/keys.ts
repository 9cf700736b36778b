import { RundiffError } from '../../shared/errors.ts';
import { type PublicKey, parsePublicKey } from '../../shared/signing.ts';

const PEM = /-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g;

/** Every public key in a text: PEM blocks, or the answer of `GET /api/keys` as it came. */
export function keysIn(text: string, source: string): PublicKey[] {
  const blocks = text
    .replace(/\\[rn]|\r/g, '\n')
    .replace(/\n\s+/g, '\n')
    .match(PEM);
  if (blocks) return blocks.map((pem) => parsePublicKey(pem, source));
  throw new RundiffError(
    'invalid',
    'bad_key',
    `${source} holds no public key. Save one in PEM form, or the answer of GET /api/keys.`,
  );
}
