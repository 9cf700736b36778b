import { getFiletypeFromFileName } from '@pierre/diffs';
import type { Hunk, Line } from './hunks.ts';

declare const BUILT_SYNTAX_WORKER: string;
declare const trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules } | undefined;

/** Where each token of a line ends, and its kind. It holds no text, so a lexer cannot change what a line says. */
export type Colouring = { end: number; kind: string }[];
export type Colours = (line: Line) => Colouring | undefined;
export type SyntaxRequest = { id: number; language: string; passages: string[][] };
export type SyntaxAnswer = { id: number; passages: Colouring[][] };

const waiting = new Map<number, (passages: Colouring[][]) => void>();
let worker: Worker | undefined;
let lastId = 0;

const placeOf = ({ oldNumber, newNumber }: Line): string => (newNumber ? `R${newNumber}` : `L${oldNumber}`);

function startWorker(): Worker {
  const rules = { createScriptURL: (_: string): string => BUILT_SYNTAX_WORKER };
  const policy = typeof trustedTypes === 'undefined' ? rules : trustedTypes.createPolicy('syntax-worker', rules);
  const started = new Worker(policy.createScriptURL(''), { type: 'module' });
  started.onmessage = ({ data }: MessageEvent<SyntaxAnswer>) => {
    waiting.get(data.id)?.(data.passages);
    waiting.delete(data.id);
  };
  return started;
}

export function languageOf(path: string): string | undefined {
  const language = getFiletypeFromFileName(path);
  return language === 'text' || language === 'ansi' ? undefined : language;
}

/** Each side of each hunk is lexed on its own. */
export async function colourHunks(language: string, hunks: Hunk[]): Promise<Colours> {
  const sides = hunks.flatMap(({ unified }) =>
    ['added', 'removed'].map((other) => unified.filter(({ kind }) => kind !== other)),
  );
  const id = ++lastId;
  worker ??= startWorker();
  worker.postMessage({
    id,
    language,
    passages: sides.map((lines) => lines.map(({ text }) => text)),
  } satisfies SyntaxRequest);
  const passages = await new Promise<Colouring[][]>((resolve) => waiting.set(id, resolve));
  const byPlace = new Map(
    sides.flatMap((lines, side) => lines.map((line, at) => [placeOf(line), passages[side]?.[at]] as const)),
  );
  return (line) => byPlace.get(placeOf(line));
}
