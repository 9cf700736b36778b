import fs from 'node:fs';

/** The first block of code in `language` under a heading of a page in docs/. */
export function recipe(heading: string, language: string, page = 'recipes') {
  const text = fs.readFileSync(new URL(`../../docs/${page}.md`, import.meta.url), 'utf8');
  const block = text.split(`\n## ${heading}\n`)[1]?.split(`\`\`\`${language}\n`)[1]?.split('```')[0];
  if (!block) throw new Error(`docs/${page}.md has no ${language} block under "${heading}".`);
  return block;
}
