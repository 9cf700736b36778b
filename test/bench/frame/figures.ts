export type Unit = 'ms' | 'bytes' | 'count';

/** One line of the table. `holds` is undefined where a figure is only reported. */
export interface Figure {
  what: string;
  measured: string;
  baseline?: string;
  ratio?: string;
  target?: string;
  holds?: boolean;
}

export interface Baseline {
  name: string;
  value: number;
}

const digits = (value: number) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export function show(value: number, unit: Unit): string {
  if (unit === 'count') return value.toLocaleString('en-US');
  if (unit === 'ms') return value < 1000 ? `${digits(value)} ms` : `${digits(value / 1000)} s`;
  return value < 1e6 ? `${digits(value / 1e3)} kB` : `${digits(value / 1e6)} MB`;
}

/** A figure beside its baseline. With `atMost`, their ratio has a target. */
export function compared(what: string, unit: Unit, value: number, baseline: Baseline, atMost?: number): Figure {
  const ratio = value / baseline.value;
  return {
    what,
    measured: show(value, unit),
    baseline: `${baseline.name}: ${show(baseline.value, unit)}`,
    ratio: `${ratio.toLocaleString('en-US', { maximumSignificantDigits: ratio < 1 ? 2 : 3 })}×`,
    ...(atMost !== undefined && { target: `≤ ${atMost}×`, holds: ratio <= atMost }),
  };
}

/** A figure whose target is an amount. */
export function limited(what: string, unit: Unit, value: number, atMost: number): Figure {
  return { what, measured: show(value, unit), target: `≤ ${show(atMost, unit)}`, holds: value <= atMost };
}

export function markdownTable(figures: Figure[]): string {
  const verdict = ({ holds }: Figure) => (holds === undefined ? '' : holds ? 'holds' : '**missed**');
  const lines = [
    ['What', 'rundiff', 'Baseline', 'Ratio', 'Target', 'Verdict'],
    Array(6).fill('---'),
    ...figures.map((each) => [each.what, each.measured, each.baseline, each.ratio, each.target, verdict(each)]),
  ];
  return lines.map((cells) => `| ${cells.map((cell) => cell ?? '').join(' | ')} |`).join('\n');
}
