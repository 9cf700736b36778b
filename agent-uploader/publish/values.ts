import { hasCode, RundiffError } from '../../shared/errors.ts';
import type { Secret } from '../../shared/secrets/secret.ts';
import { hasEventsAfter } from '../journal/journal.ts';
import { findSecrets } from '../secrets/find-secrets.ts';
import { forgetValues, type KnownSecrets, recallSecrets } from '../secrets/vault.ts';
import { readVault } from '../secrets/vault-file.ts';
import { withLock } from '../state/lock.ts';
import { lockPath, type Run } from '../state/run.ts';
import { type PublishState, writePublishState } from './state.ts';

const JOURNAL_WAIT_MS = 2000;

export function vaultSummary(run: Run): { labels: string[]; held: string[] } {
  const entries = readVault(run.vaultFile)?.entries ?? [];
  return {
    labels: entries.map(({ label }) => label),
    held: entries.filter(({ sealed }) => sealed).map(({ label }) => label),
  };
}

function valuesAtHand({ settings }: Run): Secret[] {
  const sources = { env: settings.env, secretEnv: settings.secretEnv, tokens: [settings.token ?? undefined] };
  // The vault knows its values by their fingerprints, so any variable may give one back.
  const variables = Object.entries(settings.env).map(([label, value]) => ({ label, value: value?.trim() ?? '' }));
  try {
    return [...variables, ...findSecrets({ ...sources, secretsFile: settings.secretsFile ?? undefined }).secrets];
  } catch (error) {
    // A secrets file often goes with its job. What is then missing is named by the caller.
    if (!(error instanceof RundiffError)) throw error;
    return [...variables, ...findSecrets(sources).secrets];
  }
}

/** All that the run has learnt. Only retired values may be missing: any other would leave the machine unmasked. */
export function requireValues(run: Run, state: PublishState): KnownSecrets {
  const { held } = vaultSummary(run);
  state.retired = state.retired.filter((label) => !held.includes(label));
  const stored = recallSecrets(run.vaultFile);
  const known = stored.missing.length > 0 ? recallSecrets(run.vaultFile, valuesAtHand(run)) : stored;
  const lost = known.missing.filter((label) => !state.retired.includes(label));
  if (lost.length === 0) return known;
  const names = [...new Set(lost.map((label) => label.replace(/~\d+$/, '')))].join(', ');
  throw new RundiffError(
    'failed',
    'secrets_missing',
    `Run ${run.id} was captured with values of ${names} that this machine no longer holds, so it cannot be masked ` +
      'and stays local. Set them as they were then, and run `rundiff push` again.',
  );
}

/** Between generations the machine keeps no value. */
export async function retireValues(run: Run, state: PublishState): Promise<void> {
  const retire = (): void => {
    const { labels } = vaultSummary(run);
    if (hasEventsAfter(run, state.cursor) || labels.length !== state.learnt) return;
    writePublishState(run, { ...state, retired: labels });
    forgetValues(run.vaultFile);
  };
  try {
    await withLock(lockPath(run, 'journal'), retire, { timeoutMs: JOURNAL_WAIT_MS });
  } catch (error) {
    // A checkpoint is being taken, so the values are needed.
    if (!hasCode(error, 'lock_timeout')) throw error;
  }
}
