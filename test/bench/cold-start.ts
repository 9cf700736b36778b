// `npx tsx test/bench/cold-start.ts`: a new process's first answer, beside a bundle of only the libraries.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import dynalite from 'dynalite';
import { build } from 'esbuild';
import { createToken } from '../../functions/auth/tokens.ts';
import { jsonLog } from '../../functions/http/log.ts';
import { listenOnLoopback, stopListening } from '../../functions/local/listen.ts';
import { systemClock } from '../../functions/services.ts';
import { createTableIfMissing } from '../../functions/storage/create-table.ts';
import { DynamoTable } from '../../functions/storage/dynamo-table.ts';
import { buildFunctions } from '../infra/synth.ts';

const ROUNDS = 15;
const root = fileURLToPath(new URL('../..', import.meta.url));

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

const FIRST_ANSWER = `
  const { statusCode } = await (await import(process.argv[1])).handler(JSON.parse(process.argv[2]));
  const { user, system } = process.cpuUsage();
  console.log(JSON.stringify({ statusCode, wall: performance.now(), cpu: (user + system) / 1000 }));
  process.exit();`;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

const scratch = mkdtempSync(join(tmpdir(), 'rundiff-cold-'));
const server = dynalite({ createTableMs: 0 });
try {
  const env = {
    AWS_ENDPOINT_URL: await listenOnLoopback(server, 0),
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    RUNDIFF_SETTINGS: '{}',
    RUNDIFF_BUCKET: 'unused',
    RUNDIFF_TABLE: 'rundiff',
  };
  Object.assign(process.env, env);
  const table = new DynamoTable('rundiff', systemClock.now);
  await createTableIfMissing(table);
  const services = { table, clock: systemClock, log: jsonLog(() => {}) };
  const { token } = await createToken(services, { owner: 'admin' }, { scopes: ['read'] });
  const event = JSON.stringify({
    rawPath: '/api/whoami',
    rawQueryString: '',
    headers: { authorization: `Bearer ${token}` },
    requestContext: { domainName: 'rundiff.example.com', http: { method: 'GET' } },
  });

  buildFunctions();
  const files = { baseline: join(scratch, 'baseline.mjs'), rundiff: join(root, 'dist/functions/read.mjs') };
  await build({
    stdin: { contents: BASELINE, resolveDir: root },
    outfile: files.baseline,
    bundle: true,
    minify: true,
    platform: 'node',
    format: 'esm',
    mainFields: ['module', 'main'],
    banner: { js: "import{createRequire as c_r}from'node:module';const require=c_r(import.meta.url);" },
  });

  const samples = { baseline: [], rundiff: [] };
  const node = process.env.RUNDIFF_TEST_NODE24 ?? process.execPath;
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, file] of Object.entries(files)) {
      const { stdout } = await promisify(execFile)(node, ['--input-type=module', '-e', FIRST_ANSWER, file, event], {
        env,
      });
      const sample = JSON.parse(stdout.trimEnd().split('\n').at(-1));
      if (sample.statusCode !== 200) throw new Error(`${name} answered ${stdout}`);
      samples[name].push(sample);
    }
  }
  for (const clock of ['wall', 'cpu']) {
    const [baseline, rundiff] = Object.values(samples).map((each) => median(each.map((sample) => sample[clock])));
    console.log(
      `${clock}: ${rundiff.toFixed(0)} ms against ${baseline.toFixed(0)} ms, ${(rundiff / baseline).toFixed(2)}×`,
    );
  }
} finally {
  await stopListening(server, 0);
  rmSync(scratch, { recursive: true, force: true });
}
