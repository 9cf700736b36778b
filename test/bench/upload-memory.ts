// Uploads a 2 GiB tree that does not compress, and prints the uploader's peak memory. It needs Linux and 8 GiB of disk.
// npm run build && node --import tsx test/bench/upload-memory.ts
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { KiB, MiB } from '../../shared/limits.ts';
import { Machine } from '../support/machine.ts';
import { startTestService } from '../support/service.ts';

const FILES = [
  { count: 16_384, size: 32 * KiB },
  { count: 192, size: 4 * MiB },
  { count: 8, size: 96 * MiB },
];

/** The resident bytes of each process that works inside `dir`: commands, the worker and git. */
function residentUnder(dir: string) {
  return fs.readdirSync('/proc').flatMap((pid) => {
    try {
      if (!fs.readlinkSync(`/proc/${pid}/cwd`).startsWith(dir)) return [];
      return [Number(/VmRSS:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * KiB];
    } catch {
      return [];
    }
  });
}

const service = await startTestService();
const secrets = Array.from({ length: 20 }, (_, at) => [`KEY${at}_TOKEN`, randomBytes(16).toString('hex')]);
const machine = new Machine({ RUNDIFF_URL: service.url, RUNDIFF_TOKEN: service.adminToken });
try {
  for (const { count, size } of FILES) {
    for (let at = 0; at < count; at++) {
      const dir = path.join(machine.app, String(size), String(at >> 7));
      fs.mkdirSync(dir, { recursive: true });
      fs.writeFileSync(path.join(dir, String(at)), randomBytes(size));
    }
  }
  await machine.sh(`git init -q; git remote add origin https://example.invalid/team/large
    git -c core.compression=0 -c core.bigFileThreshold=1 add -A; git commit -qm all`);
  const peak = { together: 0, one: 0 };
  const sampling = setInterval(() => {
    const each = residentUnder(machine.home);
    const together = each.reduce((sum, bytes) => sum + bytes, 0);
    Object.assign(peak, { together: Math.max(peak.together, together), one: Math.max(peak.one, ...each) });
  }, 50).unref();
  await machine.sh(`rundiff run --push-timeout 1800 -- sh -c 'echo edit > new.txt'`, Object.fromEntries(secrets));
  clearInterval(sampling);
  const megabytes = (bytes: number) => `${Math.round(bytes / 1e6)} MB`;
  console.info(`Peak resident: ${megabytes(peak.together)} together, ${megabytes(peak.one)} in the largest process.`);
} finally {
  machine.destroy();
  await service.close();
}
