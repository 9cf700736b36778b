import { createMasker, type Secret } from '../../shared/secrets/masker.ts';
import type { Environment } from '../settings/places.ts';
import type { Settings } from '../settings/settings.ts';
import { findSecrets } from './find-secrets.ts';
import { ownTokens } from './own-tokens.ts';

function valuesFor(env: Environment, settings: Settings | undefined): Secret[] {
  if (!settings) return findSecrets({ env, secretEnv: env.RUNDIFF_SECRET_ENV?.split(',') }).secrets;
  const sources = { env, secretEnv: settings.secretEnv, notSecret: settings.notSecret, tokens: ownTokens(settings) };
  try {
    return findSecrets({ ...sources, secretsFile: settings.secretsFile ?? undefined }).secrets;
  } catch {
    // The message may be about that very file.
    return findSecrets(sources).secrets;
  }
}

/** Masks a message, which may quote an argument, a path or git. It never fails, and needs no settings. */
export function maskMessage(message: string, env: Environment, settings?: Settings): string {
  return createMasker(valuesFor(env, settings)).text(message);
}
