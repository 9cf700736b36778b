import type { IncomingMessage } from 'node:http';

/** One thing that IAM is asked. A request can need several. */
export interface Need {
  action: string;
  resource: string;
}

const SERVICE_OF_TARGET = {
  DynamoDB_20120810: 'dynamodb',
  TrentService: 'kms',
  AmazonSQS: 'sqs',
  secretsmanager: 'secretsmanager',
};

/** The test gives each resource the ARN `arn:<its name>`. */
export function needOfJsonCall(target: string, input): Need {
  const [prefix, operation] = target.split('.');
  const table = input.TableName ?? Object.keys(input.RequestItems ?? {})[0];
  const name = table ?? input.KeyId ?? input.SecretId ?? input.QueueUrl.split('/').at(-1);
  const resource = `arn:${name.replace(/^arn:/, '')}${input.IndexName ? `/index/${input.IndexName}` : ''}`;
  return { action: `${SERVICE_OF_TARGET[prefix]}:${operation}`, resource };
}

function s3Actions({ method, headers }: IncomingMessage, query: URLSearchParams): string[] {
  const verb = method === 'PUT' ? 'Put' : 'Get';
  const version = query.has('versionId') ? 'Version' : '';
  if (query.has('list-type')) return ['ListBucket'];
  if (query.has('versions')) return ['ListBucketVersions'];
  if (query.has('retention')) return [`${verb}ObjectRetention`];
  if (query.has('legal-hold')) return [`${verb}ObjectLegalHold`];
  if (method === 'DELETE') return [`DeleteObject${version}`];
  if (method === 'PUT') return headers['x-amz-object-lock-mode'] ? ['PutObject', 'PutObjectRetention'] : ['PutObject'];
  return [`GetObject${version}`];
}

export function needsOfS3Call(request: IncomingMessage, status: number): Need[] {
  const arnOf = ({ pathname }: URL) => `arn:${decodeURIComponent(pathname).replace(/^\/|\/$/g, '')}`;
  const url = new URL(request.url, 'http://s3');
  const needs = s3Actions(request, url.searchParams).map((action) => ({
    action: `s3:${action}`,
    resource: arnOf(url),
  }));
  // S3 admits that a key is missing only to a role that may list, and compares ETags only for one that may read.
  if (status === 404) needs.push({ action: 's3:ListBucket', resource: arnOf(url).split('/')[0] });
  if (request.headers['if-match']) needs.push({ action: 's3:GetObject', resource: arnOf(url) });
  if (request.headers['x-amz-copy-source']) {
    const source = new URL(String(request.headers['x-amz-copy-source']), 'http://s3');
    needs.push({ action: source.search ? 's3:GetObjectVersion' : 's3:GetObject', resource: arnOf(source) });
  }
  return needs;
}

function covers(grant: Need, { action, resource }: Need) {
  const pattern = grant.resource.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*');
  return grant.action === action && new RegExp(`^${pattern}$`).test(resource);
}

/** What the function needed and is not allowed, and what it is allowed and never needed. */
export function compare(statements, needs: Need[]) {
  const grants: Need[] = statements.flatMap(({ Action, Resource }) =>
    [Action].flat().flatMap((action) => [Resource].flat().map((resource) => ({ action, resource }))),
  );
  const show = (list: Need[]) => [...new Set(list.map(({ action, resource }) => `${action} ${resource}`))];
  return {
    denied: show(needs.filter((need) => !grants.some((grant) => covers(grant, need)))),
    // Lambda itself writes the log, with the function's role.
    unused: show(
      grants.filter((grant) => !grant.action.startsWith('logs:') && !needs.some((need) => covers(grant, need))),
    ),
  };
}
