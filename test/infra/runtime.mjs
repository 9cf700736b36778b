// Stands in for Lambda's runtime: loads one handler, and calls it with each event that the parent sends.
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';

const [file, name] = process.argv[2].split('.');
const loading = import(pathToFileURL(`${file}.mjs`));

process.on('message', async ({ id, event }) => {
  const before = process.cpuUsage();
  const outcome = await loading
    .then((module) => module[name](event, { awsRequestId: randomUUID() }))
    .then(
      (result) => ({ result }),
      (error) => ({ error: error.stack }),
    );
  const { user, system } = process.cpuUsage(before);
  process.send({ id, ...outcome, cpuMs: (user + system) / 1000 });
});
