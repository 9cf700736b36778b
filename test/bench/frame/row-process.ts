// Each row has a process of its own, so that none inherits another's heap, compiled code or crash.
import type { Row } from './row.ts';

const [file, quick] = process.argv.slice(2);
const send = (message: object) => new Promise((resolve) => process.send(message, resolve));

try {
  const { measure }: { measure: Row } = await import(file);
  for await (const figure of measure({ quick: quick === 'true' })) await send({ figure });
  process.exit(0);
} catch (error) {
  console.error(error);
  await send({ failure: String(error?.message ?? error).split('\n')[0] });
  process.exit(1);
}
