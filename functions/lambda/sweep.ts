import type { Context } from 'aws-lambda';
import { purgeWithdrawnSecrets } from '../secrets/registry.ts';
import { awsServices } from './aws-services.ts';

const shared = awsServices();

/** Runs daily. It is the only function whose role can delete. */
export async function handler(_event: unknown, { awsRequestId }: Context): Promise<void> {
  const services = { ...shared, log: shared.log.with({ request_id: awsRequestId }) };
  try {
    services.log.info('swept', { withdrawn_secrets: await purgeWithdrawnSecrets(services) });
  } catch (error) {
    services.log.error('sweep_failed', error);
    // Lambda logs the message of what is thrown, and the first one might quote stored content.
    throw new Error('The sweep failed. See the sweep_failed line in this log.');
  }
}
