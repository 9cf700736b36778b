import type { ComponentChild } from 'preact';
import { marksIn } from '../ui/marks.ts';
import { Marked } from '../ui/text.tsx';
import type { Line } from './hunks.ts';
import type { Colouring } from './syntax.ts';

/** A line's text, cut wherever its colour, its changed words or its marks begin or end. */
export function codeOf({ text, changed }: Line, colouring: Colouring = []): ComponentChild[] {
  const marks = marksIn(text);
  const pieces: ComponentChild[] = [];
  let [token, word, nextMark] = [0, 0, 0];
  for (let at = 0; at < text.length; ) {
    const mark = marks[nextMark];
    if (mark?.start === at) {
      pieces.push(<Marked mark={mark} of={text} />);
      at = mark.end;
      nextMark++;
      continue;
    }
    while ((colouring[token]?.end ?? Infinity) <= at) token++;
    while ((changed[word]?.[1] ?? Infinity) <= at) word++;
    const [wordStart, wordEnd] = changed[word] ?? [Infinity, Infinity];
    const inWord = wordStart <= at;
    const end = Math.min(
      text.length,
      colouring[token]?.end ?? Infinity,
      inWord ? wordEnd : wordStart,
      mark?.start ?? Infinity,
    );
    const kind = colouring[token]?.kind;
    const piece = text.slice(at, end);
    const colour = kind && `syntax-${kind}`;
    pieces.push(inWord ? <mark class={colour}>{piece}</mark> : colour ? <span class={colour}>{piece}</span> : piece);
    at = end;
  }
  return pieces;
}
