import * as z from 'zod';
import * as field from '../format/fields.ts';
import { SIGNATURE_ALGORITHM } from '../signing.ts';

const signingKey = z
  .object({
    key_id: field.sha256.describe("The SHA-256 of the key's SPKI."),
    algorithm: z.literal(SIGNATURE_ALGORITHM),
    public_key: z.string().describe('PEM.'),
    current: z.boolean().describe('Whether new records are signed with it.'),
  })
  .meta({ id: 'SigningKey' });
export type SigningKey = z.infer<typeof signingKey>;

export const keyList = z.object({ keys: z.array(signingKey) }).meta({ id: 'KeyList' });
export type KeyList = z.infer<typeof keyList>;
