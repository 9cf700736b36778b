import { readFileSync } from 'node:fs';
import { messageOf, RundiffError } from '../../shared/errors.ts';
import { SETTING_SPECS } from './catalog.ts';

/** Reads a file that the user named. A byte order mark is dropped. */
export function readUserFile(what: string, file: string): string {
  try {
    return new TextDecoder().decode(readFileSync(file));
  } catch (cause) {
    const message = `Cannot read ${what} ${file} (${messageOf(cause).split(',')[0]}). Check the path and its permissions.`;
    throw new RundiffError('invalid', 'unreadable_file', message, { cause });
  }
}

const STRING = /"(?:[^"\\]|\\.)*"/.source;
const COMMENT = new RegExp(`(${STRING})|//.*|/\\*[^]*?\\*/`, 'g');
const TRAILING_COMMA = new RegExp(`(${STRING})|,(?=\\s*[\\]}])`, 'g');

/** Blanks keep every position, so that a syntax error still names the right line. */
const keepStrings = (match: string, string?: string): string => string ?? match.replace(/[^\n]/g, ' ');

function badConfig(file: string, fault: string): RundiffError {
  return new RundiffError('invalid', 'bad_config', `The config file ${file} ${fault}`);
}

/** JSON, with the comments and trailing commas that editors allow. Every key is a known one. */
export function readConfigFile(file: string): Record<string, unknown> {
  const json = readUserFile('the config file', file).replace(COMMENT, keepStrings).replace(TRAILING_COMMA, keepStrings);
  let config: unknown;
  try {
    config = JSON.parse(json.trim() ? json : '{}');
  } catch (error) {
    // The parser's own message quotes the file, which may hold a token.
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const line = position ? ` at line ${json.slice(0, Number(position)).split('\n').length}` : '';
    throw badConfig(file, `is not valid JSON${line}. Correct it, and save it as UTF-8.`);
  }
  if (typeof config !== 'object' || config === null || Array.isArray(config)) {
    throw badConfig(file, 'must hold one JSON object, such as { "url": "https://rundiff.example.com" }.');
  }
  const known = SETTING_SPECS.flatMap(([, spec]) => spec.key ?? []);
  const unknown = Object.keys(config).find((key) => !known.includes(key));
  if (unknown === undefined) return config as Record<string, unknown>;
  throw badConfig(file, `has an unknown key, ${JSON.stringify(unknown)}. The keys are: ${known.join(', ')}.`);
}
