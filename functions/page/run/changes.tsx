import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Run } from '../../../shared/api/runs.ts';
import { type Address, runLink } from '../app/address.ts';
import { useCell } from '../app/cell.ts';
import { ignoreWhitespace, layout } from '../app/preferences.ts';
import { stepThrough, useShortcuts } from '../ui/shortcuts.ts';

export function Changes({
  run,
  address,
  children,
}: {
  run: Run;
  address: Address;
  children: ComponentChildren;
}): VNode {
  const chosen = useCell(layout);
  const ignoring = useCell(ignoreWhitespace);
  const section = useRef<HTMLElement>(null);
  const task = address.query.get('task');
  const earlier = useRef<string | null>(null);
  useLayoutEffect(() => {
    if (task !== earlier.current && !address.query.has('file')) section.current?.scrollIntoView();
    earlier.current = task;
  }, [address]);
  useShortcuts({
    j: () => stepThrough('.file', 1),
    k: () => stepThrough('.file', -1),
    n: () => stepThrough('.hunk', 1),
    p: () => stepThrough('.hunk', -1),
    s: () => layout.set(layout.value === 'split' ? 'unified' : 'split'),
    w: () => ignoreWhitespace.set(!ignoreWhitespace.value),
  });

  return (
    <section ref={section} class="changes" aria-label="Changes">
      <header>
        <h2>{task ? "One task's changes" : 'Changes'}</h2>
        {task && <a href={runLink(run.id)}>Show the whole run</a>}
        <label class="check">
          <input type="checkbox" checked={ignoring} onChange={() => ignoreWhitespace.set(!ignoring)} /> Ignore
          whitespace
        </label>
        <span class="segments wide-only">
          <button type="button" aria-pressed={chosen === 'unified'} onClick={() => layout.set('unified')}>
            Unified
          </button>
          <button type="button" aria-pressed={chosen === 'split'} onClick={() => layout.set('split')}>
            Split
          </button>
        </span>
      </header>
      {children}
    </section>
  );
}
