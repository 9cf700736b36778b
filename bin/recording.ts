import { main } from '../agent-uploader/cli/main.ts';

// The commands that an agent waits for, by themselves, so that they load as one small file. launcher.cjs names them too.
void main({
  start: { group: 'Record', load: () => import('../agent-uploader/cli/commands/start.ts') },
  end: { group: 'Record', load: () => import('../agent-uploader/cli/commands/end.ts') },
  'task start': { group: 'Record', load: () => import('../agent-uploader/cli/commands/task-start.ts') },
  'task end': { group: 'Record', load: () => import('../agent-uploader/cli/commands/task-end.ts') },
  exec: { group: 'Record', load: () => import('../agent-uploader/cli/commands/exec.ts') },
  'hooks receive': { group: null, load: () => import('../agent-uploader/cli/commands/hooks-receive.ts') },
});
