// The page shares this, so it imports nothing of Node's.

/** Emoji, and scripts such as Persian and Hindi, need joiners, selectors and direction marks. */
export const ORDINARY_USES = new RegExp(
  [
    String.raw`\p{RGI_Emoji}`,
    String.raw`\p{Emoji}[\ufe0e\ufe0f]`,
    String.raw`(?<=[[\p{L}\p{M}]--[\p{Script=Latin}\p{Default_Ignorable_Code_Point}]])[\u200c-\u200f]`,
  ].join('|'),
  'gv',
);
