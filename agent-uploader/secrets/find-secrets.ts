import { urlPasswords } from '../../shared/secrets/parts.ts';
import { isPlainlyNoSecret, isPublicUrl } from '../../shared/secrets/plain-values.ts';
import { isLongEnough, MIN_SECRET_LENGTH, type Secret } from '../../shared/secrets/secret.ts';
import { readSecretsFile } from './secrets-file.ts';

export interface SecretSources {
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Names of variables that hold secrets. It wins over `notSecret`. */
  readonly secretEnv?: readonly string[] | undefined;
  /** Names, of variables or in the secrets file, that hold none. */
  readonly notSecret?: readonly string[] | undefined;
  readonly secretsFile?: string | undefined;
  /** rundiff's own tokens, wherever they came from. */
  readonly tokens?: readonly (string | undefined)[] | undefined;
}

export interface FoundSecrets {
  /** Each value once. Two values may share a label: the vault tells them apart. */
  readonly secrets: Secret[];
  /** Whole sentences that name variables and never values. */
  readonly warnings: string[];
}

const OWN_TOKEN = /^RUNDIFF_(?:\w+_)?TOKEN$/;
const PASSWORD = /PASSWORD|PASSWD|PASSPHRASE/;
const SECRET_WORD = /(?:^|_)(?:[A-Z]*TOKEN|[A-Z]*SECRET|API_?KEYS?|(?:ACCESS|PRIVATE|SECRET)_?KEY)(?:_|$)/;
const SECRET_ENDING =
  /_(?:PAT|PASS|PWD|AUTH|DSN|CREDENTIALS?|CONNECTION_STRING|WEBHOOK(?:_URL)?|(?:ACCOUNT|APP|AUTH|DEPLOY|ENCRYPTION|LICENSE|MASTER|ROLE|SERVICE|SIGNING|SSH)_KEY)$/;
/** `TOKEN_URL` and `SECRET_NAME` say where a secret is, not what it is. */
const ABOUT_A_SECRET =
  /_(?:ARN|AUDIENCE|DIR|ENDPOINT|ENV|EXPIRATION|EXPIRY|FILE|HEADER|HELPER|ID|ISSUER|LIMIT|MS|NAME|PATH|PREFIX|PROVIDER|REGION|SCOPES?|TTL|TYPE|URI|URL)$/;

/** The values to mask. The order, and so each value's label, does not depend on the order of the environment. */
export function findSecrets(sources: SecretSources): FoundSecrets {
  const { env, secretEnv = [], notSecret = [], secretsFile, tokens = [] } = sources;
  const byValue = new Map<string, Secret>();
  const warnings = new Set<string>();
  const add = (label: string, written: string): void => {
    const value = written.trim();
    if (!isLongEnough(value)) warnings.add(`${label} is not masked: it has under ${MIN_SECRET_LENGTH} characters.`);
    else if (!byValue.has(value)) byValue.set(value, { label, value });
  };

  for (const name of [...secretEnv].sort()) {
    const value = env[name];
    if (value) add(name, value);
    else warnings.add(unsetWarning(name, env));
  }
  const fromFile = secretsFile ? readSecretsFile(secretsFile) : [];
  if (secretsFile && fromFile.length === 0) warnings.add(`The secrets file ${secretsFile} holds no values.`);
  for (const { label, value } of fromFile) {
    if (!notSecret.includes(label)) add(label, value);
  }
  for (const name of Object.keys(env).sort()) {
    const value = env[name]?.trim();
    if (!value || secretEnv.includes(name)) continue;
    if (OWN_TOKEN.test(name)) add(name, value);
    else if (notSecret.includes(name)) continue;
    else if (!saysSecret(name)) for (const password of urlPasswords(value)) add(name, password);
    else if (!isPlainlyNoSecret(value) && !(isPublicUrl(value) && /_UR[IL]$/.test(name))) add(name, value);
    else if (!byValue.has(value)) {
      warnings.add(
        `${name} is not masked: it looks like a default or a path. If it is secret, add it to --secret-env.`,
      );
    }
  }
  for (const token of tokens) if (token) add('RUNDIFF_TOKEN', token);
  return { secrets: [...byValue.values()], warnings: [...warnings] };
}

function saysSecret(name: string): boolean {
  const words = name.toUpperCase().replace(/[^A-Z0-9]+/g, '_');
  return PASSWORD.test(words) || SECRET_ENDING.test(words) || (SECRET_WORD.test(words) && !ABOUT_A_SECRET.test(words));
}

/** `--secret-env "$KEY"` is an easy slip, and then the name is the secret. */
function unsetWarning(name: string, env: SecretSources['env']): string {
  const mayBeValue = !/^[A-Za-z_][\w.-]*$/.test(name) || Object.values(env).includes(name);
  return mayBeValue && !/^[A-Z_]+$/.test(name)
    ? '--secret-env was given what looks like a value, and it is not masked. Give the name of its variable, without "$".'
    : `${name} is named in --secret-env but is empty or not set, so nothing is masked for it.`;
}
