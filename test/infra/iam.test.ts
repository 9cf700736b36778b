import { expect, it } from 'vitest';
import { compare, needsOfS3Call } from './iam.ts';

it('finds a call that no statement allows, and a right that no call used', () => {
  const statements = [{ Action: ['s3:GetObject', 's3:PutObject'], Resource: 'arn:bucket/derived/*' }];
  const needs = [
    ...needsOfS3Call({ method: 'GET', url: '/bucket/derived/absent', headers: {} }, 404),
    ...needsOfS3Call({ method: 'PUT', url: '/bucket/runs/one', headers: {} }, 200),
  ];
  expect(compare(statements, needs)).toEqual({
    denied: ['s3:ListBucket arn:bucket', 's3:PutObject arn:bucket/runs/one'],
    unused: ['s3:PutObject arn:bucket/derived/*'],
  });
});
