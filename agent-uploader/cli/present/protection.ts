import type { Protection } from '../../../shared/api/audit.ts';
import type { Output } from '../output.ts';

export function printProtection(out: Output, run: string, { seal, hold, retention }: Protection): void {
  out.table([
    ['Run', run],
    ['Seal', seal ? `sealed at ${seal.at} by ${seal.by}` : 'not sealed'],
    ['Hold', hold ? `held since ${hold.at} by ${hold.by}${hold.reason ? `: ${hold.reason}` : ''}` : 'none'],
    ['Retention', retention ? `until ${retention.until} (${retention.mode})` : 'kept for ever, and not locked'],
  ]);
}
