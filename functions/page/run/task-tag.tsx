import type { VNode } from 'preact';
import type { Task } from '../../../shared/api/timeline.ts';
import { runLink } from '../app/address.ts';
import { Badge, TermBadge } from '../ui/badges.tsx';
import { firstLine } from '../ui/format.ts';
import { OBSTACLES } from '../ui/words.ts';
import type { NumberedTask } from './tasks.ts';

const HUES = 6;

export const hueOf = (task: NumberedTask | undefined): string => `hue-${task ? task.number % HUES : 'none'}`;

export function TaskTag({ run, task }: { run: string; task: NumberedTask }): VNode {
  const title = [`Task ${task.id}`, firstLine(task.prompt)].filter(Boolean).join(': ');
  return (
    <a class={`task-tag ${hueOf(task)}`} href={runLink(run, { task: task.id })} title={title} tabIndex={-1}>
      {task.number}
    </a>
  );
}

export function TaskBadges({ record, live }: { record: Task; live: boolean }): VNode {
  const { exit_code, recovered, ended_at, behind } = record;
  return (
    <>
      {Boolean(exit_code) && <Badge tone="bad">Exit {exit_code}</Badge>}
      {recovered && <Badge tone="warn">Cut short</Badge>}
      {ended_at === null && <Badge tone={live ? 'live' : 'warn'}>{live ? 'Running' : 'Never ended'}</Badge>}
      {behind && <TermBadge term={OBSTACLES[behind]} />}
    </>
  );
}
