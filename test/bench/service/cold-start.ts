// A new process's first answer, beside that of a bundle of only the libraries.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { buildFunctions } from '../../infra/synth.ts';
import { compared } from '../frame/figures.ts';
import { interleaved, timed } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { FUNCTIONS_DIR, getEvent, startFunction } from './function.ts';
import { startStorage } from './storage.ts';

/** Like rundiff, it reads the table once before it answers. */
const BASELINE = `
  import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
  import { S3Client } from '@aws-sdk/client-s3';
  import { Hono } from 'hono';
  import { handle } from 'hono/aws-lambda';
  import * as z from 'zod';
  export const [table, bucket] = [new DynamoDBClient(), new S3Client()];
  const row = new GetItemCommand({ TableName: 'rundiff', Key: { pk: { S: 'a' }, sk: { S: 'b' } } });
  const answer = async (context) => context.json(z.object({}).parse(await table.send(row)));
  export const handler = handle(new Hono().get('/api/whoami', answer));`;

export const measure: Row = async function* ({ quick }) {
  buildFunctions();
  const storage = await startStorage();
  const scratch = mkdtempSync(join(tmpdir(), 'rundiff-cold-'));
  const firstAnswer = (dir: string, name: string) => () =>
    timed(async () => {
      const instance = startFunction(dir, name, storage.functionEnv);
      const answer = await instance.invoke(getEvent('/api/whoami', storage.readToken)).finally(instance.stop);
      if (answer.statusCode !== 200) throw new Error(`${name} answered ${answer.statusCode}.`);
    });
  try {
    await build({
      stdin: { contents: BASELINE, resolveDir: FUNCTIONS_DIR },
      outfile: join(scratch, 'baseline.mjs'),
      bundle: true,
      minify: true,
      platform: 'node',
      format: 'esm',
      mainFields: ['module', 'main'],
      banner: { js: "import{createRequire as c_r}from'node:module';const require=c_r(import.meta.url);" },
    });
    const ms = await interleaved(
      { rundiff: firstAnswer(FUNCTIONS_DIR, 'read'), libraries: firstAnswer(scratch, 'baseline') },
      { rounds: quick ? 3 : 15, warmUp: 1 },
    );
    const baseline = { name: 'Hono, zod and the two AWS clients', value: ms.libraries };
    yield compared('Cold start, to the first answer', 'ms', ms.rundiff, baseline, 1.5);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
    await storage.close();
  }
};
