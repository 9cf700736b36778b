import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';

/** Encrypts registered values. `context` is bound to the result, so one record's bytes cannot pass for another's. */
export interface Cipher {
  encrypt(plain: Buffer, context: string): Promise<Buffer>;
  decrypt(sealed: Buffer, context: string): Promise<Buffer>;
}

export const CIPHER_KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** AES-256-GCM, stored as nonce, tag, ciphertext. */
export function keyCipher(key: Uint8Array): Cipher {
  return {
    async encrypt(plain: Buffer, context: string): Promise<Buffer> {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(context));
      const body = Buffer.concat([cipher.update(plain), cipher.final()]);
      return Buffer.concat([nonce, cipher.getAuthTag(), body]);
    },
    async decrypt(sealed: Buffer, context: string): Promise<Buffer> {
      const bodyStart = NONCE_BYTES + TAG_BYTES;
      const nonce = sealed.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(context)).setAuthTag(sealed.subarray(NONCE_BYTES, bodyStart));
      return Buffer.concat([decipher.update(sealed.subarray(bodyStart)), decipher.final()]);
    },
  };
}
