/** One part of a prefix: an escape, a class, a group that holds no other, or a character. Any of them may be optional. */
const PART = /(?:\\(\W|b)|\[([\w-]+)\]|\(\?:([^()]+)\)|([^\\[()?*+{.^$]))(\??)/gy;
const OUTER_BAR = /\|(?![^(]*\))/;

function membersOf(characterClass: string): string[] {
  const member = new RegExp(`[${characterClass}]`);
  return Array.from({ length: 128 }, (_, code) => String.fromCharCode(code)).filter((char) => member.test(char));
}

/** Every text that a regular expression matches. It may use only the parts above, and `|`. */
export function spellingsOf(pattern: string): string[] {
  return pattern.split(OUTER_BAR).flatMap((branch) => {
    const parts = [...branch.matchAll(PART)];
    if (parts.map(([part]) => part).join('') !== branch) throw new Error(`${pattern} is more than a list of texts.`);
    let spellings = [''];
    for (const [, escaped, characterClass, group, plain = '', optional] of parts) {
      const literal = escaped === 'b' ? '' : (escaped ?? plain);
      const choices = characterClass ? membersOf(characterClass) : group ? spellingsOf(group) : [literal];
      spellings = spellings.flatMap((start) => [...choices, ...(optional ? [''] : [])].map((next) => start + next));
    }
    return spellings;
  });
}

/** Rules out nearly every place in a text as the start of one of some prefixes, by its next three characters. */
export class Openings {
  private readonly seen = new Uint8Array(1 << 15);

  constructor(prefixes: readonly string[]) {
    for (const prefix of prefixes.flatMap(spellingsOf)) {
      const known = [...prefix.slice(0, 3)].reduce((key, char) => shiftIn(key, char.charCodeAt(0)), 0);
      const unknown = 32 ** (3 - Math.min(prefix.length, 3));
      this.seen.fill(1, known * unknown, (known + 1) * unknown);
    }
  }

  /** The first place from `from` that may begin a prefix, or `end`. */
  next(bytes: Uint8Array, from: number, end: number): number {
    const { seen } = this;
    const last = Math.min(end, bytes.length - 2);
    if (from >= last) return end;
    let key = shiftIn(shiftIn(0, bytes[from] as number), bytes[from + 1] as number);
    for (let at = from; at < last; at++) {
      key = shiftIn(key, bytes[at + 2] as number);
      if (seen[key]) return at;
    }
    return end;
  }
}

/** Five bits of each of the last three characters. */
function shiftIn(key: number, code: number): number {
  return ((key << 5) | (code & 31)) & 0x7fff;
}
