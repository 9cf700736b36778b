import type { ChangedFile } from '../../../shared/api/changes.ts';
import { inBackground } from '../app/background.ts';
import { useLoad } from '../ui/load.ts';
import type { Comparison } from './comparison.ts';
import { hasTwoSides, WHOLE_FILE } from './file-part.ts';
import { type Hunk, hunksOf } from './hunks.ts';
import { headerOf, partsByHeader } from './sections.ts';
import { type Colours, colourHunks, languageOf } from './syntax.ts';

const LARGEST_LEXED_WHOLE = 128 * 1024;

async function colourWholeFile(
  comparison: Comparison,
  file: ChangedFile,
  language: string,
): Promise<Colours | undefined> {
  const { diff, truncated } = await inBackground(() => comparison.filePiece(file, { context: WHOLE_FILE }));
  return truncated ? undefined : colourHunks(language, hunksOf(partsByHeader(diff).get(headerOf(file)) ?? ''));
}

/**
 * Colours the hunks at once, and then again from the whole file: a hunk that begins inside a string or a comment makes
 * code look like one. If either fails, the diff just has fewer colours.
 */
export function useColours(
  comparison: Comparison,
  file: ChangedFile,
  hunks: Hunk[],
  wanted: boolean,
): Colours | undefined {
  const language = wanted ? languageOf(file.path) : undefined;
  const skipsLines = hunks.some(({ unified: [first] }) => (first?.newNumber ?? first?.oldNumber) !== 1);
  const needsWhole = skipsLines && hasTwoSides(file) && (file.size ?? 0) <= LARGEST_LEXED_WHOLE;
  const quick = useLoad(async () => (language ? colourHunks(language, hunks) : undefined), [language, hunks]);
  const whole = useLoad(
    async () => (language && needsWhole ? colourWholeFile(comparison, file, language) : undefined),
    [language, needsWhole],
  );
  return whole.value ?? quick.value;
}
