import { keyList, type SigningKey } from '../../shared/api/keys.ts';
import { SIGNATURE_ALGORITHM } from '../../shared/signing.ts';
import { defineRoute } from '../http/route.ts';
import { publishedKeys } from '../keys/signer.ts';

const listKeys = defineRoute(
  {
    method: 'get',
    path: '/api/keys',
    summary: 'The public signing keys, the current one first',
    scope: 'any',
    servedBy: 'ingest',
    response: keyList,
  },
  async ({ services }) => {
    const [current, published] = await Promise.all([services.signer.publicKey(), publishedKeys(services.objects)]);
    const keys = [current, ...published.filter(({ key_id }) => key_id !== current.key_id)];
    return {
      keys: keys.map((key): SigningKey => ({ ...key, algorithm: SIGNATURE_ALGORITHM, current: key === current })),
    };
  },
);

export const keyRoutes = [listKeys];
