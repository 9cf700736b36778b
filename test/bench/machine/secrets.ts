import { randomBytes } from 'node:crypto';

/** Variables whose names say that they are secret, so that every byte uploaded is first searched for their values. */
export const twentySecrets = (): Record<string, string> =>
  Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`KEY${at}_TOKEN`, randomBytes(24).toString('base64url')]));
