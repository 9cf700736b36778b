import { messageOf } from '../../shared/errors.ts';
import { explainDiskError } from '../state/files.ts';

export interface Check {
  name: string;
  result: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
}

/** Plain text says that all is well. A check that fails throws. */
export type Finding = string | Omit<Check, 'name'>;

export const warning = (detail: string): Finding => ({ result: 'warning', detail });
export const skipped = (detail: string): Finding => ({ result: 'skipped', detail });

export class Checklist {
  readonly checks: Check[] = [];

  constructor(private readonly onCheck: (check: Check) => void = () => {}) {}

  /** It is skipped unless each check that it `needs` has passed, with a warning or without. */
  async run(name: string, needs: string[], look: () => Finding | Promise<Finding>): Promise<void> {
    const missing = needs.find((needed) => !this.passed(needed));
    let finding: Finding;
    try {
      finding = missing ? skipped(`It needs the ${missing} check to pass.`) : await look();
    } catch (error) {
      finding = { result: 'failed', detail: messageOf(explainDiskError(error)) };
    }
    const check: Check = typeof finding === 'string' ? { name, result: 'ok', detail: finding } : { name, ...finding };
    this.checks.push(check);
    this.onCheck(check);
  }

  private passed(name: string): boolean {
    return this.checks.some((check) => check.name === name && ['ok', 'warning'].includes(check.result));
  }
}
