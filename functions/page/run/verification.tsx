import type { VNode } from 'preact';
import type { Verification } from '../../../shared/api/audit.ts';
import { messageOf } from '../../../shared/errors.ts';
import { counted, number } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import type { Load } from '../ui/load.ts';
import { Text } from '../ui/text.tsx';

const FAULTS_NAMED = 10;

export function VerificationStatus({ check: { value, error, retry } }: { check: Load<Verification> }): VNode {
  if (error !== undefined) {
    return (
      <>
        <button type="button" class="link" onClick={retry}>
          Couldn't check
        </button>
        <p class="quiet">
          <Text>{messageOf(error)}</Text>
        </p>
      </>
    );
  }
  if (!value) return <span class="quiet">Checking…</span>;
  const { status, entries, entries_checked, objects_checked } = value;
  if (status === 'failed') return <span class="bad">Failed</span>;
  const title = `The service checked the signatures and chain of ${number(entries_checked)} of ${number(entries)} log entries, and ${counted(objects_checked, 'stored object')}. \`rundiff verify\` checks without trusting it.`;
  return status === 'partial' ? (
    <span class="warn" title={title}>
      Partly checked
    </span>
  ) : (
    <span class="good" title={title}>
      <Icon name="good" /> Verified
    </span>
  );
}

export function Faults({ run, found: { faults, faults_total } }: { run: string; found: Verification }): VNode {
  const named = faults.slice(0, FAULTS_NAMED);
  return (
    <div class="notice bad faults" role="alert">
      <strong>This record fails verification, so do not rely on it.</strong>
      <ul>
        {named.map(({ file, code, problem }) => (
          <li key={`${file} ${code}`}>
            <Text>{`${file} ${problem}`}</Text>
          </li>
        ))}
      </ul>
      <p>
        {faults_total > named.length && `There are ${number(faults_total)} faults. `}
        <code>rundiff verify {run}</code> names every fault.
      </p>
    </div>
  );
}
