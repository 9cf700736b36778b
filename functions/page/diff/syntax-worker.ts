// Colours code off the main thread. It runs under its own policy, so the page's need not allow WebAssembly.
import { codeToTokens, cssVariables, isSupportedLanguage } from '@pierre/highlights';
import type { Colouring, SyntaxAnswer, SyntaxRequest } from './syntax.ts';

const LONGEST_LINE = 2000;

function colour(lines: string[], lang: string): Colouring[] {
  if (!isSupportedLanguage(lang)) return lines.map(() => []);
  const { tokens } = codeToTokens(lines.join('\n'), { lang, theme: cssVariables, tokenizeMaxLineLength: LONGEST_LINE });
  return lines.map((_, line) => {
    let end = 0;
    return (tokens[line] ?? []).map(({ content, color = '' }) => {
      end += content.length;
      return { end, kind: /--hls-([a-z]+)/.exec(color)?.[1] ?? '' };
    });
  });
}

addEventListener('message', ({ data: { id, language, passages } }: MessageEvent<SyntaxRequest>) => {
  postMessage({ id, passages: passages.map((lines) => colour(lines, language)) } satisfies SyntaxAnswer);
});
