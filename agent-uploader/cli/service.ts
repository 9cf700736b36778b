import { Transport } from '../../shared/client/transport.ts';
import { requireService, type Settings } from '../settings/settings.ts';

export const serviceOf = (settings: Settings): Transport => new Transport(requireService(settings));

/** For routes that answer with no body. Every answer of rundiff's has this header. */
export async function deleteAt(settings: Settings, path: string, query = {}): Promise<void> {
  await serviceOf(settings).bytes(path, 'x-request-id', { method: 'DELETE', query });
}

/** Every entry of a paged list. */
export async function listAll<Item>(settings: Settings, path: string, key: string, query = {}): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const page: Record<string, unknown> = await serviceOf(settings).json(path, key, { query: { ...query, cursor } });
    items.push(...(page[key] as Item[]));
    cursor = page.next_cursor as string | null;
  } while (cursor);
  return items;
}
