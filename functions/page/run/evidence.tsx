import type { ComponentChildren, VNode } from 'preact';
import type { Run } from '../../../shared/api/runs.ts';
import { day } from '../ui/format.ts';
import { Text } from '../ui/text.tsx';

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
  return (
    <section aria-label="Record">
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
        <Fact name="Seal">{sealed_at ? <span title={sealed_at}>Sealed {day(sealed_at)}</span> : 'Not sealed'}</Fact>
        <Fact name="Retention">
          {retain_until ? <span title={retain_until}>Until {day(retain_until)}</span> : 'Kept for ever'}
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
