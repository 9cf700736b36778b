import { useLayoutEffect } from 'preact/hooks';

export const SHORTCUTS = {
  j: 'Next file or run',
  k: 'Previous file or run',
  n: 'Next hunk',
  p: 'Previous hunk',
  ']': 'Next task',
  '[': 'Previous task',
  a: "All of the run's changes",
  s: 'Split or unified',
  w: 'Ignore whitespace',
  '/': 'Filter',
  r: 'Review',
  u: 'Up to the list of runs',
  '?': 'This list',
} as const;

const TAKES_KEYS = 'input:not([type=checkbox]), textarea, select, dialog';

export function useShortcuts(actions: { [Key in keyof typeof SHORTCUTS]?: () => void }): void {
  useLayoutEffect(() => {
    function act(event: KeyboardEvent): void {
      // Many layouts type brackets with Alt or AltGr, which Windows reports as Control and Alt.
      const isChord = event.metaKey || (event.ctrlKey !== event.altKey && (event.ctrlKey || /^\w$/.test(event.key)));
      if (isChord || (event.target instanceof Element && event.target.closest(TAKES_KEYS))) return;
      const action = actions[event.key as keyof typeof SHORTCUTS];
      if (!action) return;
      event.preventDefault();
      action();
    }
    addEventListener('keydown', act);
    return () => removeEventListener('keydown', act);
  });
}

/** Focuses the next or previous match: counted from the focus while that is in view, and else from the top of the view. */
export function stepThrough(selector: string, direction: 1 | -1): void {
  const stops = [...document.querySelectorAll<HTMLElement>(selector)];
  const offset = (stop: Element): number =>
    stop.getBoundingClientRect().top - Number.parseFloat(getComputedStyle(stop).scrollMarginTop);
  const at = stops.findIndex(
    (stop) => stop.contains(document.activeElement) && offset(stop) > -2 && offset(stop) < innerHeight,
  );
  const nearest = direction > 0 ? stops.find((stop) => offset(stop) > -2) : stops.findLast((stop) => offset(stop) < -2);
  const next = at < 0 ? nearest : stops[at + direction];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.matches('a') ? 'nearest' : 'start' });
}
