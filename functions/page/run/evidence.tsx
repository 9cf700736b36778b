import type { ComponentChildren, VNode } from 'preact';
import type { Run } from '../../../shared/api/runs.ts';
import { inBackground } from '../app/background.ts';
import { useSession } from '../app/session.ts';
import { day } from '../ui/format.ts';
import { useLoad } from '../ui/load.ts';
import { Text } from '../ui/text.tsx';
import { Faults, VerificationStatus } from './verification.tsx';

function Fact({ name, children }: { name: string; children: ComponentChildren }): VNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function Evidence({ run }: { run: Run }): VNode {
  const { sealed_at, retain_until, hold, scope } = run;
  const { client } = useSession();
  // A running run changes with each heartbeat, and a check reads its whole log.
  const check = useLoad(() => inBackground(() => client.verification(run.id)), [client, run.status, run.tree_complete]);
  const { seal, retention } = check.value ?? {};
  return (
    <section class="record" aria-label="Record">
      {check.value?.status === 'failed' && <Faults run={run.id} found={check.value} />}
      <dl class="card evidence">
        <Fact name="Scope">
          {scope.globs.length > 0 ? (
            <code>
              <Text>{scope.globs.join('  ')}</Text>
            </code>
          ) : (
            'Not declared'
          )}
        </Fact>
        <Fact name="Uploaded by">
          <Text>{run.uploaded_by ?? 'unknown'}</Text>
          {!run.tree_complete && <p class="warn">The whole tree is not stored yet</p>}
        </Fact>
        <Fact name="Verification">
          <VerificationStatus check={check} />
        </Fact>
        <Fact name="Seal">
          {sealed_at ? (
            <span title={sealed_at}>
              Sealed {day(sealed_at)}
              {seal && <Text>{seal.reason === 'idle' ? ', when idle' : ` by ${seal.by}`}</Text>}
            </span>
          ) : (
            'Not sealed'
          )}
        </Fact>
        <Fact name="Retention">
          {retain_until ? (
            <span title={retain_until}>
              Until {day(retain_until)}
              {retention && ` (${retention.mode})`}
            </span>
          ) : (
            'Kept for ever'
          )}
        </Fact>
        <Fact name="Legal hold">
          {hold ? (
            <>
              <span class="warn" title={hold.at}>
                Held by <Text>{hold.by}</Text>
              </span>
              <p>{hold.reason && <Text>{hold.reason}</Text>}</p>
            </>
          ) : (
            'None'
          )}
        </Fact>
      </dl>
    </section>
  );
}
