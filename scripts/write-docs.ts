// Writes what the docs take from the code: docs/cli.md, and the table of settings in docs/configuration.md.
// With --check it writes nothing, and fails if either is out of date.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from '../agent-uploader/cli/command.ts';
import { commandHelp } from '../agent-uploader/cli/help.ts';
import { SETTING_SPECS } from '../agent-uploader/settings/catalog.ts';
import { ALL_COMMANDS } from '../bin/commands.ts';

const root = fileURLToPath(new URL('..', import.meta.url));
const read = (file: string): string => readFileSync(join(root, file), 'utf8');
const code = (text: string | undefined): string => (text ? `\`${text}\`` : '');

async function section(name: string, command: Command): Promise<string> {
  const help = (await command.ownHelp?.()) ?? commandHelp(name, command, 'brief');
  return `### ${name}\n\n\`\`\`text\n${help.trimEnd()}\n\`\`\``;
}

async function commandReference(): Promise<string> {
  const groups = new Map<string, { links: string[]; sections: string[] }>();
  for (const [name, { group, load }] of Object.entries(ALL_COMMANDS)) {
    if (!group) continue;
    const { links, sections } = groups.get(group) ?? { links: [], sections: [] };
    links.push(`[${name}](#${name.replace(' ', '-')})`);
    sections.push(await section(name, (await load()).default));
    groups.set(group, { links, sections });
  }
  return [...groups]
    .map(([group, { links, sections }]) => [`## ${group}`, links.join(' · '), ...sections].join('\n\n'))
    .join('\n\n');
}

function settingsTable(): string {
  const rows = SETTING_SPECS.map(([, { variables, flag, key, help }]) => [
    variables.map(code).join(', '),
    code(flag && `--${flag.name}`),
    code(key),
    help.replace(/[|*<]/g, '\\$&'),
  ]);
  const head = [['Variable', 'Flag', 'Config key', 'Meaning'], Array(4).fill('---')];
  return [...head, ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

const MARK = '<!-- The rest of this page is written by `npm run docs`. -->';

for (const [file, written] of [
  ['docs/cli.md', await commandReference()],
  ['docs/configuration.md', settingsTable()],
] as const) {
  const input = `${read(file).split(MARK)[0]}${MARK}\n\n${written}\n`;
  const biome = join(root, 'node_modules/.bin/biome');
  const page = execFileSync(biome, ['format', `--stdin-file-path=${file}`], { cwd: root, input, encoding: 'utf8' });
  if (!process.argv.includes('--check')) writeFileSync(join(root, file), page);
  else if (page !== read(file)) {
    console.error(`${file} is out of date. Run \`npm run docs\`.`);
    process.exitCode = 1;
  }
}
