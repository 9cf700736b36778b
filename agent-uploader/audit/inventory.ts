import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { changed, type Fault, missing } from '../../shared/audit/fault.ts';
import { sha256OfFile } from '../../shared/sha256.ts';
import { FILES } from './layout.ts';

/** Whether each name under `dir` is a plain file, by its path from there. No link is followed. */
export function filesIn(dir: string, prefix = '', found: Map<string, boolean> = new Map()): Map<string, boolean> {
  for (const entry of readdirSync(join(dir, prefix), { withFileTypes: true })) {
    if (entry.isDirectory()) filesIn(dir, `${prefix}${entry.name}/`, found);
    else found.set(prefix + entry.name, entry.isFile());
  }
  return found;
}

/** The list cannot hold its own hash, nor that of the record which signs it. */
const isListable = (name: string): boolean => name !== FILES.inventory && name !== FILES.exportRecord;

/** As `sha256sum` writes it. */
export async function inventoryOf(dir: string): Promise<string> {
  const lines: string[] = [];
  for (const name of [...filesIn(dir).keys()].filter(isListable).sort()) {
    if (!name.startsWith(`${FILES.partial}/`)) lines.push(`${await sha256OfFile(join(dir, name))}  ${name}\n`);
  }
  return lines.join('');
}

export async function checkInventory(dir: string, inventory: string): Promise<Fault[]> {
  const present = filesIn(dir);
  const faults: Fault[] = [];
  for (const [, sha256, name = ''] of inventory.matchAll(/^([0-9a-f]{64}) {2}([^\n]+)$/gm)) {
    const isFile = present.get(name);
    present.delete(name);
    if (isFile === undefined) faults.push(missing(name));
    else if (!isFile) faults.push(changed(name, 'is not a plain file'));
    else if ((await sha256OfFile(join(dir, name))) !== sha256) faults.push(changed(name));
  }
  const added = [...present.keys()].filter(isListable).sort();
  return faults.concat(added.map((file) => ({ file, code: 'unexpected', problem: 'is no part of the export' })));
}
