import type { ICertificate } from 'aws-cdk-lib/aws-certificatemanager';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IHostedZone } from 'aws-cdk-lib/aws-route53';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { SettingsInput } from '../shared/deployment.ts';

export interface RundiffDomain {
  readonly name: string;
  /** In the stack's own region. */
  readonly certificate: ICertificate;
  /** Where to add the DNS record. Without it, point a CNAME at the `DomainTarget` output. */
  readonly hostedZone?: IHostedZone;
}

export interface RundiffProps extends Readonly<SettingsInput> {
  /**
   * Encrypts the bucket, the table, the queues, the admin token and registered secrets. Choose it before the first
   * deploy. By default AWS's own keys do, and the construct makes one for registered secrets.
   */
  readonly encryptionKey?: IKey;
  /** Serve here, and no longer at the execute-api address. */
  readonly domain?: RundiffDomain;
  /** Told when an alarm goes off and when it clears. */
  readonly alarmTopic?: ITopic;
  /** For the whole API. By default 500 requests a second, in bursts of 1,000. */
  readonly throttle?: { readonly rateLimit: number; readonly burstLimit: number };
  /** Raise it to sign with a new key. Old keys are kept, and old records still verify. It starts at 1. */
  readonly signingKeyGeneration?: number;
}
