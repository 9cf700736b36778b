// The page shares this, so it imports nothing of Node's.

const SOURCES = [
  String.raw`\p{RGI_Emoji}`,
  String.raw`\p{Emoji}[\ufe0e\ufe0f]`,
  String.raw`(?<=[[\p{L}\p{M}]--[\p{Script=Latin}\p{Default_Ignorable_Code_Point}]])[\u200c-\u200f]`,
];

/** Made on first use: listing every emoji takes a tenth of a cold start. */
let pattern: RegExp | undefined;

/** Emoji, and scripts such as Persian and Hindi, need joiners, selectors and direction marks. */
export function ordinaryUses(): RegExp {
  pattern ??= new RegExp(SOURCES.join('|'), 'gv');
  return pattern;
}
