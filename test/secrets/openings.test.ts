import { expect, it } from 'vitest';
import { Openings, spellingsOf } from '../../shared/secrets/openings.ts';

it('spells out classes, groups, escapes and optional parts', () => {
  expect(spellingsOf('g[a-c]_|(?:x|y[01])\\.z?\\b').sort()).toEqual(
    ['ga_', 'gb_', 'gc_', 'x.', 'x.z', 'y0.', 'y0.z', 'y1.', 'y1.z'].sort(),
  );
});

it.each(['a+', 'a.c', '\\d_key', '[^a]b', '(?:a(?:b))'])('refuses %s, where it would miss a spelling', (prefix) => {
  expect(() => spellingsOf(prefix)).toThrow('more than a list of texts');
});

it('stops wherever a prefix begins, however short', () => {
  const openings = new Openings(['key_', 'Q~']);
  const bytes = Buffer.from('the key_1 and Q~2');
  expect([0, 5, 15].map((from) => openings.next(bytes, from, bytes.length))).toEqual([4, 14, bytes.length]);
});
