import type { Page } from '../../shared/api/common.ts';
import { Listing } from '../../shared/client/listing.ts';
import { Transport } from '../../shared/client/transport.ts';
import { requireService, type Settings } from '../settings/settings.ts';

export const serviceOf = (settings: Settings): Transport => new Transport(requireService(settings));

/** For routes that answer with no body. Every answer of rundiff's has this header. */
export async function deleteAt(settings: Settings, path: string, query = {}): Promise<void> {
  await serviceOf(settings).bytes(path, 'x-request-id', { method: 'DELETE', query });
}

/** Every entry of a paged list. */
export function listAll<Item>(settings: Settings, path: string, key: string, query = {}): Promise<Item[]> {
  const service = serviceOf(settings);
  return new Listing<string, Item>(key, (paging) =>
    service.json<Page<string, Item>>(path, key, { query: { ...query, ...paging } }),
  ).all();
}
