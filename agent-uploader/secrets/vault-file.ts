import { mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { hasCode, RundiffError } from '../../shared/errors.ts';
import { replaceFile, syncDir } from '../state/durable.ts';

export interface VaultEntry {
  readonly label: string;
  readonly fingerprint: string;
  readonly sealed?: string | undefined;
}

export interface Vault {
  readonly version: 1;
  readonly salt: string;
  readonly keyPath?: string | undefined;
  readonly entries: readonly VaultEntry[];
}

/** Undefined if there is none. A damaged vault is refused: taken as empty, it would let its values be uploaded. */
export function readVault(file: string): Vault | undefined {
  let vault: Partial<Vault> | null = null;
  try {
    vault = JSON.parse(readFileSync(file, 'utf8'));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    if (!(error instanceof SyntaxError)) throw error;
  }
  if (typeof vault?.version === 'number' && vault.version !== 1) {
    const message = `${file} has version ${vault.version}, and this rundiff reads version 1. Upgrade rundiff.`;
    throw new RundiffError('failed', 'unknown_vault_version', message);
  }
  if (vault && isVault(vault)) return vault;
  throw new RundiffError(
    'corrupt',
    'corrupt_vault',
    `${file}, the record of this run's secret values, is damaged. Remove it, and run again with all of them set.`,
  );
}

function isVault(vault: Partial<Vault>): vault is Vault {
  return (
    vault.version === 1 &&
    typeof vault.salt === 'string' &&
    typeof (vault.keyPath ?? '') === 'string' &&
    Array.isArray(vault.entries) &&
    vault.entries.every((entry: Partial<VaultEntry> | null) =>
      [entry?.label, entry?.fingerprint, entry?.sealed ?? ''].every((field) => typeof field === 'string'),
    )
  );
}

/** The caller holds the run's lock, so one draft name serves, and a kill leaves at most one draft. */
export function writeVault(file: string, vault: Vault): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  replaceFile(file, JSON.stringify(vault), { sync: true });
  syncDir(dirname(file));
}
