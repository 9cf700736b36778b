import { getFiletypeFromFileName } from '@pierre/diffs';
import type { Hunk, Line } from './hunks.ts';

declare const BUILT_SYNTAX_WORKER: string;
declare const trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules } | undefined;

/** Where each token of a line ends, and its kind. It holds no text, so a lexer cannot change what a line says. */
export type Colouring = { end: number; kind: string }[];
export type SyntaxRequest = { id: number; language: string; passages: string[][] };
export type SyntaxAnswer = { id: number; passages: Colouring[][] };

const waiting = new Map<number, (passages: Colouring[][]) => void>();
let worker: Worker | undefined;
let lastId = 0;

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

/** Each side of each hunk is lexed on its own. If no answer comes, the diff just stays uncoloured. */
export async function colourHunks(path: string, hunks: Hunk[]): Promise<Map<Line, Colouring>> {
  const language = getFiletypeFromFileName(path);
  if (language === 'text' || language === 'ansi') return new Map();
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
  return new Map(sides.flatMap((lines, side) => lines.map((line, at) => [line, passages[side]?.[at] ?? []] as const)));
}
