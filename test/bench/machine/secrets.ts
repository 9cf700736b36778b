import { randomBytes } from 'node:crypto';

/** Variables whose names say that they are secret, so that every byte uploaded is first searched for their values. */
export const secretVariables = (count: number): Record<string, string> =>
  Object.fromEntries(
    Array.from({ length: count }, (_, at) => [`KEY${at}_TOKEN`, randomBytes(24).toString('base64url')]),
  );
