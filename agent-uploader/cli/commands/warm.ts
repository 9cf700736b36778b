import { spawn } from 'node:child_process';
import { placeOf } from '../../lifecycle/places.ts';
import { warm } from '../../lifecycle/warm.ts';
import { environmentFor } from '../../settings/settings.ts';
import { programCommand } from '../../state/program.ts';
import { defineCommand, EXIT, JSON_FLAG } from '../command.ts';

export default defineCommand({
  summary: "Prepare a large tree, so that a run's first checkpoint is quick.",
  description: 'It starts no run, and uploads nothing.',
  settings: ['repos', 'maxFileBytes', 'generated'],
  flags: { background: { help: 'Return at once, and go on in the background.' }, ...JSON_FLAG },
  examples: ['rundiff warm --background'],
  async run({ flags, settings, out }) {
    if (flags.background) {
      const [node, script] = programCommand();
      const { path: cwd } = placeOf(settings);
      spawn(node, [script, 'warm'], { cwd, env: environmentFor(settings), stdio: 'ignore', detached: true }).unref();
      return EXIT.done;
    }
    const warmed = await warm(settings);
    for (const { repository, reason } of warmed.failures) out.notice(`${repository} is not prepared: ${reason}`);
    if (flags.json) out.json(warmed);
    else out.progress(`Prepared: ${warmed.repositories.join(', ') || 'nothing'}`);
    return warmed.failures.length > 0 ? EXIT.failed : EXIT.done;
  },
});
