/**
 * Globs come from an agent's machine, and a regular expression made from one can take exponential time. This matcher
 * backtracks only to the latest star, and counts its steps.
 */

const STAR = Symbol('star');
/** Matches a sequence: the characters of a name, or the names of a path. */
type Pattern = (typeof STAR | ((item: string) => boolean))[];

interface Budget {
  steps: number;
}

const MAX_ALTERNATIVES = 256;
const STEPS_AT_FIRST = 20_000_000;
const STEPS_PER_PATH = 2000;

function matches(pattern: Pattern, items: ArrayLike<string>, budget: Budget): boolean {
  let [at, item, star, resume] = [0, 0, -1, 0];
  while (item < items.length) {
    if (--budget.steps < 0) return false;
    const part = pattern[at];
    if (part === STAR) [star, resume] = [at++, item];
    else if (part?.(items[item] as string)) [at, item] = [at + 1, item + 1];
    else if (star < 0) return false;
    else [at, item] = [star + 1, ++resume];
  }
  return at === pattern.length || (at === pattern.length - 1 && pattern[at] === STAR);
}

/** `a{b,c}` gives `ab` and `ac`. Braces past the limit stay as they are written. */
function alternatives(glob: string): string[] {
  const done: string[] = [];
  const waiting = [glob];
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const group = /(?<!\\)\{([^{},]*,[^{}]*)\}/.exec(next);
    const choices = group?.[1]?.split(',') ?? [];
    if (!group || done.length + waiting.length + choices.length > MAX_ALTERNATIVES) done.push(next);
    else {
      const [before, after] = [next.slice(0, group.index), next.slice(group.index + group[0].length)];
      waiting.push(...choices.map((choice) => before + choice + after));
    }
  }
  return done;
}

function characterClass(token: string, budget: Budget): (character: string) => boolean {
  const negated = /^\[[!^]/.test(token);
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  return (character) => {
    budget.steps -= ranges.length;
    return negated !== ranges.some(([, low = '', high = low]) => low <= character && character <= high);
  };
}

function nameTest(glob: string, budget: Budget): (name: string) => boolean {
  if (!/[*?[\\]/.test(glob)) return (name) => name === glob;
  const pattern: Pattern = (glob.match(/\*+|\\.|\[[^\]]+\]|./gsu) ?? []).map((token) => {
    if (token.startsWith('*')) return STAR;
    if (token === '?') return () => true;
    if (token.length > 2 && token.startsWith('[')) return characterClass(token, budget);
    const literal = token.replace(/^\\(?=.)/s, '');
    return (character: string) => character === literal;
  });
  // `app/[id]` is a folder's real name in many web projects.
  return (name) => name === glob || matches(pattern, /[\ud800-\udbff]/.test(name) ? [...name] : name, budget);
}

function pathPattern(glob: string, budget: Budget): Pattern {
  const names = glob.split('/').filter((name) => name !== '' && name !== '.');
  if (glob.endsWith('/') || !/[*?]/.test(glob)) names.push('**');
  return names
    .filter((name, at) => name !== '**' || names[at - 1] !== '**')
    .map((name) => (name === '**' ? STAR : nameTest(name, budget)));
}

/**
 * Whether a path matches one of `globs` and none that starts with `!`. Once the steps run out nothing matches, so a
 * costly glob neither widens a scope nor excuses a path.
 */
export function globMatcher(globs: readonly string[]): (path: string) => boolean {
  if (globs.length === 0) return () => false;
  const budget = { steps: STEPS_AT_FIRST };
  const compile = (chosen: string[]): Pattern[] =>
    chosen.flatMap(alternatives).map((glob) => pathPattern(glob, budget));
  const included = compile(globs.filter((glob) => !glob.startsWith('!')));
  const excluded = compile(globs.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1)));
  return (path) => {
    budget.steps = Math.max(budget.steps, 0) + STEPS_PER_PATH;
    const names = path.split('/');
    const any = (patterns: Pattern[]): boolean =>
      patterns.some((pattern) => budget.steps < 0 || matches(pattern, names, budget));
    return (included.length === 0 || any(included)) && !any(excluded) && budget.steps >= 0;
  };
}
