import { Cell } from './cell.ts';
import { recall, remember } from './storage.ts';

/** The first choice is the default. */
function preference<const Choice extends string>(name: string, ...choices: [Choice, ...Choice[]]): Cell<Choice> {
  const cell = new Cell(choices.find((choice) => choice === recall('localStorage', name)) ?? choices[0]);
  cell.listen(() => remember('localStorage', name, cell.value));
  return cell;
}

const theme = preference('theme', 'system', 'light', 'dark');
export const layout = preference('layout', 'unified', 'split');
export type Layout = typeof layout.value;

/** Never remembered: a setting that hides changes must not outlast the visit that chose it. */
export const ignoreWhitespace = new Cell(false);

export function toggleTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const other = system === 'dark' ? 'light' : 'dark';
  theme.set(theme.value === other ? 'system' : other);
}

export function followTheme(): void {
  const apply = (): void => document.documentElement.setAttribute('data-theme', theme.value);
  theme.listen(apply);
  apply();
}
