import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { RundiffError } from './errors.ts';
import { sha256Of } from './sha256.ts';

export const SIGNATURE_ALGORITHM = 'ecdsa-p256-sha256';

export interface PublicKey {
  /** The SHA-256 of the key's SPKI, in hex. */
  key_id: string;
  /** PEM. */
  public_key: string;
}

export interface Signature {
  key_id: string;
  /** ECDSA P-256 with SHA-256, as base64 DER. */
  signature: string;
}

export function describeKey(key: KeyObject): PublicKey {
  if (key.asymmetricKeyDetails?.namedCurve !== 'prime256v1') {
    throw new RundiffError('invalid', 'bad_key', 'That is not an ECDSA P-256 key. Use one from GET /api/keys.');
  }
  const spki = key.export({ type: 'spki', format: 'der' });
  return {
    key_id: sha256Of(spki),
    public_key: key.export({ type: 'spki', format: 'pem' }).toString(),
  };
}

/** The id is always worked out from the key itself. `source` names it in the error. */
export function parsePublicKey(pem: string | Buffer, source: string): PublicKey {
  try {
    return describeKey(createPublicKey(pem));
  } catch (cause) {
    const message = `${source} is not an ECDSA P-256 public key in PEM form. Use a public_key from GET /api/keys.`;
    throw new RundiffError('invalid', 'bad_key', message, { cause });
  }
}

export type SignatureVerdict = 'valid' | 'unknown_key' | 'invalid';

export function checkSignature(message: Uint8Array, signed: Signature, keys: readonly PublicKey[]): SignatureVerdict {
  const key = keys.find(({ key_id }) => key_id === signed.key_id);
  if (!key) return 'unknown_key';
  const der = Buffer.from(signed.signature, 'base64');
  // Base64 has several spellings of the same bytes, and a changed byte of evidence must not pass.
  if (der.toString('base64') !== signed.signature) return 'invalid';
  return verify('sha256', message, key.public_key, der) ? 'valid' : 'invalid';
}
