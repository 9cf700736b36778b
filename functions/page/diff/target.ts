import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Address } from '../app/address.ts';
import { type FilePart, WHOLE_FILE } from './file-part.ts';

function isInView(element: Element): boolean {
  const { top, bottom } = element.getBoundingClientRect();
  return top > 100 && bottom < innerHeight;
}

/**
 * Takes the reader to the file or line that a link names, loading it first if need be, and marks the line.
 * `target` is the address while it names this file.
 */
export function useTarget(
  card: RefObject<HTMLElement | null>,
  target: Address | undefined,
  part: FilePart,
  unfold: () => void,
): void {
  const reached = useRef<Address>(undefined);
  useLayoutEffect(() => {
    if (target) unfold();
  }, [target]);

  useLayoutEffect(() => {
    if (!target || !card.current) return;
    const name = /^[LR]\d+$/.exec(target.query.get('line') ?? '')?.[0];
    const line = name ? card.current.querySelector(`[data-line=${name}]`) : null;
    line?.setAttribute('aria-current', 'location');
    const isFolded = card.current.classList.contains('folded');
    if (reached.current !== target && !part.busy && !isFolded) {
      const isMissing = part.error === undefined && (part.text === undefined || (name && !line));
      if (isMissing && part.cut) part.loadMore();
      else if (isMissing && part.wider) part.loadWith(WHOLE_FILE);
      else {
        reached.current = target;
        card.current.focus({ preventScroll: true });
        if (!line) card.current.scrollIntoView();
        else if (!isInView(line)) line.scrollIntoView({ block: 'center' });
      }
    }
    return () => line?.removeAttribute('aria-current');
  });
}
