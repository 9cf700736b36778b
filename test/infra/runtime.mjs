// Stands in for Lambda's runtime: loads one handler, and calls it with each event that the parent sends.
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';

const [file, name] = process.argv[2].split('.');
const loading = import(pathToFileURL(`${file}.mjs`));

process.on('message', async ({ id, event }) => {
  try {
    process.send({ id, result: await (await loading)[name](event, { awsRequestId: randomUUID() }) });
  } catch (error) {
    process.send({ id, error: error.stack });
  }
});
