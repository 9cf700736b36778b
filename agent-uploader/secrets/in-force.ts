import type { Settings } from '../settings/settings.ts';
import { type FoundSecrets, findSecrets } from './find-secrets.ts';
import { ownTokens } from './own-tokens.ts';

export function secretsOf(settings: Settings): FoundSecrets {
  const { env, secretEnv, notSecret, secretsFile } = settings;
  return findSecrets({
    env,
    secretEnv,
    notSecret,
    secretsFile: secretsFile ?? undefined,
    tokens: ownTokens(settings),
  });
}

/** For when the secrets file may be gone or damaged, and the other values are still worth having. */
export function secretsAtHand(settings: Settings): FoundSecrets {
  try {
    return secretsOf(settings);
  } catch {
    return secretsOf({ ...settings, secretsFile: null });
  }
}
