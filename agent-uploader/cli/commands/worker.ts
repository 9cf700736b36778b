import { runWorker } from '../../delivery/worker.ts';
import { defineCommand } from '../command.ts';

export default defineCommand({
  summary: 'Publish and deliver one run in the background.',
  examples: ['rundiff push'],
  run: () => runWorker(process.env),
});
