// Counts what one run and its review ask of AWS, through the synthesized functions, and prices 1,000 of them a day.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { type AwsCall, type Deployment, deploy } from '../infra/deployment.ts';
import { buildFunctions, synthesize } from '../infra/synth.ts';
import { Machine } from '../support/machine.ts';

const TASKS = 10;
const RUNS_A_MONTH = 30_000;
/** Storage is on loopback here. Each call is charged this much waiting, as if no two ran side by side. */
const MS_PER_CALL = 20;
const FUNCTION_GB = 2;
const [MILLION, GB] = [1e6, 2 ** 30];

/** Dollars for one of each, in us-east-1, with no free tier. */
const PRICES = {
  'API and Lambda requests': 1.2 / MILLION,
  'Lambda GB-seconds': 0.0000133334,
  'S3 PUT and LIST': 5 / MILLION,
  'S3 GET and HEAD': 0.4 / MILLION,
  'DynamoDB write units': 0.625 / MILLION,
  'DynamoDB read units': 0.125 / MILLION,
  'KMS signatures': 15 / MILLION,
  'Log bytes': 0.5 / GB,
  'Bytes out': 0.09 / GB,
  'Bucket bytes, kept a month': 0.023 / GB,
  'Table bytes, kept a month': 0.45 / GB,
};

/** Each task is the repository's next real commit, and has one interim checkpoint. Nothing is sent in a batch. */
async function recordRun(aws: Deployment, source: string, run: string, token: string) {
  const machine = new Machine({ RUNDIFF_RUN_ID: run, RUNDIFF_URL: aws.url, RUNDIFF_TOKEN: token });
  const interim = `node -e "import('${resolve('dist/index.js')}').then((rundiff) => rundiff.checkpoint({}))"`;
  try {
    await machine.sh(`git clone -q ${source} .; git remote set-url origin https://example.invalid/acme/app
      commits=$(git rev-list --first-parent --reverse -${TASKS} HEAD); git checkout -qb work HEAD~${TASKS}
      rundiff start; rundiff push
      for commit in $commits; do
        rundiff task start $commit; rundiff push
        git read-tree -u --reset $commit; ${interim}; rundiff push
        git commit -q --allow-empty -m task; rundiff task end $commit; rundiff push
      done
      rundiff end; rundiff push`);
  } finally {
    machine.destroy();
  }
}

/** Gives the bytes of the answers. */
async function reviewRun(aws: Deployment, run: string, token: string) {
  const at = `/api/runs/${run}`;
  const { tasks } = await aws.ok(`${at}/tasks`, { token });
  const reads = [
    '',
    '/changes/app/files',
    '/changes/app/diff',
    ...tasks.map(({ call_id }) => `/tasks/${call_id}/diff`),
  ];
  let bytes = 0;
  for (const path of ['/api/runs', ...reads.map((read) => at + read)]) {
    bytes += JSON.stringify(await aws.ok(path, { token })).length;
  }
  await aws.ok(`${at}/reviews`, { token, body: { decision: 'approved' } });
  return bytes;
}

const sum = <T>(items: T[], size: (item: T) => number) => items.reduce((total, item) => total + size(item), 0);
/** Of its wire form, which is a little more than DynamoDB counts. */
const sizeOf = (item: object) => Buffer.byteLength(JSON.stringify(item));

function tableUse(calls: AwsCall[]) {
  const bodies = (action: RegExp, part: 'sent' | 'received') =>
    calls.filter(({ needs }) => action.test(needs[0].action)).map((call) => call[part]);
  const written = bodies(/dynamodb:PutItem/, 'sent').map((body) => JSON.parse(String(body)).Item);
  const kept = [...new Map(written.map((item) => [JSON.stringify([item.pk, item.sk]), item])).values()];
  const copies = (item) => (item.gsi1pk ? 2 : 1);
  const keysAsked = (body: Buffer) => Object.values(JSON.parse(String(body)).RequestItems)[0].Keys.length;
  const itemsGot = (body: Buffer) => Object.values(JSON.parse(String(body)).Responses).flat();
  return {
    'DynamoDB write units': sum(written, (item) => copies(item) * Math.ceil(sizeOf(item) / 1024)),
    'DynamoDB read units':
      sum(bodies(/dynamodb:(GetItem|Query)/, 'received'), ({ length }) => Math.ceil(length / 4096)) +
      sum(bodies(/dynamodb:BatchGetItem/, 'sent'), keysAsked) +
      sum(bodies(/dynamodb:BatchGetItem/, 'received').flatMap(itemsGot), (item) => Math.ceil(sizeOf(item) / 4096) - 1),
    'Table bytes, kept a month': sum(kept, (item) => copies(item) * sizeOf(item)),
  };
}

async function bucketBytes(aws: Deployment) {
  let bytes = 0;
  for await (const { size } of aws.objects.list('')) bytes += size;
  return bytes;
}

async function measure(aws: Deployment, source: string) {
  const [upload, review] = await Promise.all([['upload'], ['read', 'review']].map((scopes) => aws.token({ scopes })));
  // The first run of a remote uploads the base, which the others share.
  await recordRun(aws, source, 'first', upload);
  const before = { bucket: await bucketBytes(aws), log: aws.log().length };
  aws.calls.length = aws.invocations.length = 0;
  await recordRun(aws, source, 'counted', upload);
  const answered = await reviewRun(aws, 'counted', review);

  const { calls, invocations } = aws;
  const count = (action: RegExp) => calls.filter(({ needs }) => action.test(needs[0].action)).length;
  const ms = sum(invocations, ({ cpuMs }) => cpuMs) + MS_PER_CALL * calls.length;
  const [{ files_changed }] = (await aws.ok('/api/runs/counted')).repos;
  console.log(`${files_changed} files changed; the first run and its base stored ${before.bucket} bytes`);
  return {
    'API and Lambda requests': invocations.length,
    'Lambda GB-seconds': (FUNCTION_GB * ms) / 1000,
    'S3 PUT and LIST': count(/s3:(Put|List)/),
    'S3 GET and HEAD': count(/s3:Get/),
    'KMS signatures': count(/kms:Sign/),
    // Lambda's own three lines and the API's one add about 600 bytes to each request.
    'Log bytes': aws.log().length - before.log + 600 * invocations.length,
    'Bytes out':
      answered +
      sum(
        calls.filter(({ presigned }) => presigned),
        ({ received }) => received.length,
      ),
    'Bucket bytes, kept a month': (await bucketBytes(aws)) - before.bucket,
    ...tableUse(calls),
  };
}

execFileSync(process.execPath, ['scripts/build.mjs', '--cli-only'], { stdio: 'inherit' });
buildFunctions();
const scratch = mkdtempSync(join(tmpdir(), 'rundiff-cost-'));
const aws = await deploy(synthesize(scratch, { retention: { days: 30 } }));
try {
  const used = await measure(aws, resolve(process.argv[2]));
  const dollars = (item: string) => used[item] * PRICES[item] * RUNS_A_MONTH;
  for (const item of Object.keys(PRICES))
    console.log(`| ${item} | ${Math.round(used[item])} | $${dollars(item).toFixed(2)} |`);
  console.log(`| In all | | $${sum(Object.keys(PRICES), dollars).toFixed(2)} |`);
} finally {
  await aws.close();
  rmSync(scratch, { recursive: true, force: true });
}
