// Installed as dist/rundiff.cjs. An agent waits for each checkpoint, so those commands skip Node's module loader and
// start from code that the build has compiled. Any Node other than the build's compiles the source instead.
const { existsSync, readFileSync } = require('node:fs');
const { Script } = require('node:vm');

const RECORDING = /^(start|end|exec|task (start|end)|hooks receive)( |$)/;

if (RECORDING.test(process.argv.slice(2, 4).join(' '))) {
  const filename = `${__dirname}/BUILT_RECORDING_FILE`;
  const compiled = `${filename}.${process.version}-${process.platform}-${process.arch}`;
  const cachedData = existsSync(compiled) ? readFileSync(compiled) : undefined;
  new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext()(require, __filename);
} else {
  import('./commands.js');
}
