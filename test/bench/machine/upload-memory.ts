// The uploader's peak memory on a 2 GiB tree that does not compress. It needs 8 GiB of disk.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { KiB, MiB } from '../../../shared/limits.ts';
import { Machine } from '../../support/machine.ts';
import { startTestService } from '../../support/service.ts';
import { limited } from '../frame/figures.ts';
import { peakMemoryUnder } from '../frame/measure.ts';
import type { Row } from '../frame/row.ts';
import { secretVariables } from './secrets.ts';

const FILES = [
  { count: 16_384, size: 32 * KiB },
  { count: 192, size: 4 * MiB },
  { count: 8, size: 96 * MiB },
];

function writeNoise(root: string, share: number) {
  for (const { count, size } of FILES) {
    for (let at = 0; at < count * share; at++) {
      const dir = path.join(root, String(size), String(at >> 7));
      fs.mkdirSync(dir, { recursive: true });
      fs.writeFileSync(path.join(dir, String(at)), randomBytes(size));
    }
  }
}

export const measure: Row = async function* ({ quick }) {
  const service = await startTestService();
  const machine = new Machine({ RUNDIFF_URL: service.url, RUNDIFF_TOKEN: service.adminToken });
  try {
    writeNoise(machine.app, quick ? 1 / 8 : 1);
    await machine.sh(`git init -q; git remote add origin https://example.invalid/bench/noise
      git -c core.compression=0 -c core.bigFileThreshold=1 add -A; git commit -qm all`);
    const peak = await peakMemoryUnder(machine.home, () =>
      machine.sh(`rundiff run --push-timeout 1800 -- sh -c 'echo edit > new.txt'`, secretVariables(20)),
    );
    yield limited(`Memory of a first push, ${quick ? '256 MiB' : '2 GiB'} of random bytes`, 'bytes', peak, 300e6);
  } finally {
    machine.destroy();
    await service.close();
  }
};
