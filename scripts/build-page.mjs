// Builds the review page into one JSON file of assets by name. Run as a script, it writes dist/page.json.
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Far below what Lambda can return, and a guard against bundling every grammar of a highlighter by mistake. */
const ASSET_LIMIT = 1_000_000;

const script = fileURLToPath(import.meta.url);
const root = join(script, '../..');
const source = join(root, 'functions/page');

async function bundle(entry, name, define) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: { [name]: join(source, entry) },
    entryNames: '[name]-[hash]',
    outdir: 'page',
    bundle: true,
    format: 'esm',
    target: ['chrome123', 'firefox126', 'safari17.5'],
    loader: { '.svg': 'copy' },
    minify: true,
    legalComments: 'eof',
    define,
    write: false,
    logLevel: 'warning',
  });
  const [{ path, text, contents }] = outputFiles;
  if (contents.length > ASSET_LIMIT)
    throw new Error(`${entry} builds to ${contents.length} bytes, over ${ASSET_LIMIT}.`);
  return { entry, name: basename(path), text };
}

export async function buildPage() {
  const worker = await bundle('diff/syntax-worker.ts', 'syntax');
  const linked = await Promise.all([
    bundle('main.tsx', 'app', { BUILT_SYNTAX_WORKER: JSON.stringify(`page/${worker.name}`) }),
    bundle('styles/page.css', 'style'),
    bundle('icon.svg', 'icon'),
  ]);
  let html = await readFile(join(source, 'index.html'), 'utf8');
  for (const { entry, name } of linked) html = html.replace(`"${entry}"`, `"page/${name}"`);
  const assets = Object.fromEntries([worker, ...linked].map(({ name, text }) => [name, text]));
  return JSON.stringify({ 'index.html': html, ...assets });
}

if (process.argv[1] === script) {
  const file = join(root, 'dist/page.json');
  await mkdir(join(root, 'dist'), { recursive: true });
  // Replaced in one step, so that a server which starts meanwhile never reads half of it.
  await writeFile(`${file}.${process.pid}`, await buildPage());
  await rename(`${file}.${process.pid}`, file);
}
