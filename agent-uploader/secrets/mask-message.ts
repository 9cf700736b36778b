import { createMasker } from '../../shared/secrets/masker.ts';
import type { Environment } from '../settings/places.ts';
import type { Settings } from '../settings/settings.ts';
import { findSecrets } from './find-secrets.ts';
import { secretsAtHand } from './in-force.ts';

/** Masks a message, which may quote an argument, a path or git. It never fails, and needs no settings. */
export function maskMessage(message: string, env: Environment, settings?: Settings): string {
  const found = settings
    ? secretsAtHand({ ...settings, env })
    : findSecrets({ env, secretEnv: env.RUNDIFF_SECRET_ENV?.split(',') });
  return createMasker(found.secrets).text(message);
}
