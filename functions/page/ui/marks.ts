import { ordinaryUses } from '../../../shared/review/ordinary-uses.ts';

/** A stretch of text that is drawn in its own way: a character that would not show, or a redaction marker. */
export interface Mark {
  start: number;
  end: number;
  kind: 'unseen' | 'redacted';
}

const MARKED = /\[REDACTED:[\w.~:-]+\]|(?!\t)[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

export function marksIn(text: string): Mark[] {
  if (text.search(MARKED) < 0) return [];
  return [...text.replace(ordinaryUses(), (use) => ' '.repeat(use.length)).matchAll(MARKED)].map(
    ({ 0: found, index }) => ({
      start: index,
      end: index + found.length,
      kind: found.startsWith('[') ? 'redacted' : 'unseen',
    }),
  );
}

export const codePointOf = (character: string): string =>
  `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
