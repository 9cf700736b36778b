import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as httpRequest, type IncomingMessage, type RequestListener } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { CreateTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { listenOnLoopback, stopListening } from '../../functions/local/listen.ts';
import { testBucket } from '../support/service.ts';
import { gateway } from './gateway.ts';
import { compare, type Need, needOfJsonCall, needsOfS3Call } from './iam.ts';
import { smallServices } from './small-services.ts';
import { FUNCTION_NAMES, type Synthesized } from './synth.ts';

/** What Lambda's own poller does with the role of a function that a queue feeds. */
const POLLING = ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'];

/** Replaces CloudFormation's references with names of the test's own. */
function resolved(value, nameOf: (id: string) => string) {
  if (Array.isArray(value)) return value.map((each) => resolved(each, nameOf));
  if (typeof value !== 'object') return value;
  if (value.Ref) return nameOf(value.Ref);
  if (value['Fn::GetAtt']) return `arn:${nameOf(value['Fn::GetAtt'][0]).split('/').at(-1)}`;
  if (value['Fn::Join']) return resolved(value['Fn::Join'][1], nameOf).join(value['Fn::Join'][0]);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, resolved(each, nameOf)]));
}

/** The Host header goes on as it came, so the request's signature still holds. */
async function forward(request: IncomingMessage, body: Buffer, to: string): Promise<IncomingMessage> {
  const { method, headers } = request;
  return (await once(httpRequest(to + request.url, { method, headers, agent: false }).end(body), 'response'))[0];
}

async function createTable(stack: Synthesized, endpoint: string) {
  const [{ id, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode }] = stack.all('DynamoDB::Table');
  const client = new DynamoDBClient({ endpoint });
  const shape = { KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode };
  await client.send(new CreateTableCommand({ TableName: id, ...shape }));
  await waitUntilTableExists({ client, minDelay: 0.01, maxDelay: 1, maxWaitTime: 30 }, { TableName: id });
  client.destroy();
}

export type Deployment = Awaited<ReturnType<typeof deploy>>;

/** Runs a synthesized stack on loopback: its own assets, routes, variables and table, with every AWS call noted. */
export async function deploy(stack: Synthesized) {
  const [s3, execPath] = [await testBucket(), process.env.RUNDIFF_TEST_NODE24];
  if (!s3 || !execPath) throw new Error('Set RUNDIFF_TEST_S3_ENDPOINT and RUNDIFF_TEST_NODE24, as .ci/run does.');
  const closers: (() => unknown)[] = [];
  const listen = (server) => {
    closers.push(() => stopListening(server, 0));
    return listenOnLoopback(Object.assign(server, { keepAliveTimeout: 0 }), 0);
  };
  const nameOf = (id) => {
    if (id.includes('Bucket')) return s3.bucket;
    if (id.includes('AdminToken')) return `arn:${id}`;
    return id.includes('Jobs') ? `http://127.0.0.1:9/${id}` : id;
  };
  const tableUrl = await listen(dynalite({ createTableMs: 0 }));
  await createTable(stack, tableUrl);

  const adminToken = randomBytes(24).toString('hex');
  const needs: Record<string, Need[]> = Object.fromEntries(FUNCTION_NAMES.map((name) => [name, []]));
  const log: string[] = [];
  const jobs: Promise<unknown>[] = [];
  const [{ EventSourceArn }] = stack.all('Lambda::EventSourceMapping');
  const small = smallServices(adminToken, (message) => {
    needs.verify.push(...POLLING.map((action) => ({ action, resource: resolved(EventSourceArn, nameOf) })));
    jobs.push(invoke.verify({ Records: [{ ...message, eventSource: 'aws:sqs' }] }));
  });

  // Each function has an AWS of its own, so a presigned URL counts against the role that signed it.
  const awsFor =
    (name): RequestListener =>
    async (request, response) => {
      const [body, target] = [await buffer(request), request.headers['x-amz-target']];
      const need = target && needOfJsonCall(String(target), JSON.parse(String(body)));
      if (need) needs[name].push(need);
      if (need && !need.action.startsWith('dynamodb:')) {
        try {
          return response.end(JSON.stringify(small[need.action](JSON.parse(String(body)))));
        } catch {
          return response.writeHead(400).end('{"__type":"ValidationException"}');
        }
      }
      const answer = await forward(request, body, need ? tableUrl : String(s3.config.endpoint));
      if (!need) needs[name].push(...needsOfS3Call(request, answer.statusCode));
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    };

  async function startFunction(name) {
    const { Handler, Environment, resource } = stack.functionNamed(name);
    const child = fork(new URL('runtime.mjs', import.meta.url), [Handler], {
      execPath,
      execArgv: [],
      cwd: join(stack.outdir, resource.Metadata['aws:asset:path']),
      stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
      env: {
        ...resolved(Environment.Variables, nameOf),
        AWS_ENDPOINT_URL: await listen(createServer(awsFor(name))),
        AWS_REGION: 'us-east-1',
        AWS_EC2_METADATA_DISABLED: 'true',
        AWS_ACCESS_KEY_ID: s3.config.credentials.accessKeyId,
        AWS_SECRET_ACCESS_KEY: s3.config.credentials.secretAccessKey,
      },
    });
    closers.push(() => child.kill());
    child.stdout.on('data', (chunk) => log.push(String(chunk)));
    const waiting = [];
    child.on('message', ({ id, result, error }) => (error ? waiting[id].reject(error) : waiting[id].resolve(result)));
    child.on('exit', () => waiting.map(({ reject }) => reject(`The ${name} function exited.`)));
    return (event) =>
      new Promise((resolve, reject) => child.send({ id: waiting.push({ resolve, reject }) - 1, event }));
  }
  const invoke = Object.fromEntries(
    await Promise.all(FUNCTION_NAMES.map(async (name) => [name, await startFunction(name)])),
  );

  const functionBehind = ({ Target }) => {
    const integration = stack.all('ApiGatewayV2::Integration').find(({ id }) => resolved(Target, nameOf).endsWith(id));
    return FUNCTION_NAMES.find((name) => stack.functionNamed(name).id === integration.IntegrationUri['Fn::GetAtt'][0]);
  };
  const routes = stack.all('ApiGatewayV2::Route').map((route) => [route.RouteKey, invoke[functionBehind(route)]]);
  return {
    url: await listen(createServer(gateway(new Map(routes)))),
    adminToken,
    s3,
    invoke,
    jobs,
    log: () => log.join(''),
    comparePolicy: (name) => compare(resolved(stack.statementsOf(name), nameOf), needs[name]),
    close: () => Promise.all(closers.map((close) => close())),
  };
}
