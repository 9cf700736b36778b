/** One spelling of a text. */
export interface Form {
  readonly name: string;
  readonly text: string;
  /** Tools break this form across lines. */
  readonly wraps?: boolean;
  /** The characters that may come just before and after, which mix the value's bits with its neighbours'. */
  readonly before?: string;
  readonly after?: string;
}

type Spell = (text: string) => string;

const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';

const hexOf = (text: string): string => Buffer.from(text).toString('hex');
const urlSafe = (text: string): string => text.replaceAll('+', '-').replaceAll('/', '_');
const json: Spell = (text) => JSON.stringify(text).slice(1, -1);

function percentEncoder(kept: string, space = '%20'): Spell {
  return (text) =>
    text.replace(/[^A-Za-z0-9]/gu, (char) => {
      if (char === ' ') return space;
      return kept.includes(char) ? char : hexOf(char).toUpperCase().replace(/../g, '%$&');
    });
}

function unicodeEscaper(escaped: RegExp, upperCase = false): Spell {
  return (text) =>
    text.replace(/[^A-Za-z0-9]/g, (char) => {
      if (!escaped.test(char)) return json(char);
      const digits = char.charCodeAt(0).toString(16).padStart(4, '0');
      return `\\u${upperCase ? digits.toUpperCase() : digits}`;
    });
}

function entityEncoder(double: string, single: string): Spell {
  const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': double, "'": single };
  return (text) => text.replace(/[&<>"']/g, (char) => entities[char] ?? char);
}

// A dialect's place in its list is part of its marker: add new ones at the end.
const URL_DIALECTS: Spell[] = [
  percentEncoder("-_.~!*'()"), // encodeURIComponent
  percentEncoder('-_.~'), // RFC 3986, curl, jq
  percentEncoder('-_.~', '+'), // Python's quote_plus, Go's QueryEscape
  percentEncoder('-_.~/'), // Python's quote
  percentEncoder('-_.*', '+'), // HTML forms, Java
  percentEncoder('-_.', '+'), // PHP's urlencode
  percentEncoder('-_.!*()', '+'), // .NET
  percentEncoder("-_.~!*'();/?:@&=+$,#"), // encodeURI
  percentEncoder("-_.~!*'()$%&+,"), // a WHATWG URL's password
  percentEncoder('-_.~$&+,;='), // a Go URL's password
  percentEncoder('-_.~$&+=:@'), // Go's PathEscape
  percentEncoder(''),
];

const NOT_ASCII = /[\u007f-\uffff]/;
const JSON_DIALECTS: Spell[] = [
  json,
  unicodeEscaper(NOT_ASCII), // Python
  unicodeEscaper(NOT_ASCII, true), // Jackson
  (text) => json(text).replaceAll('/', '\\/'),
  (text) => unicodeEscaper(NOT_ASCII)(text).replaceAll('/', '\\/'), // PHP
  unicodeEscaper(/[<>&\u2028\u2029]/), // Go, Rails
  unicodeEscaper(/[<>&='\u2028\u2029]/), // Gson
  unicodeEscaper(/[<>&'\u2028\u2029]/), // PowerShell
  unicodeEscaper(/[<>&'"+`\u007f-\uffff]/, true), // .NET
  (text) => json(json(text)),
];

const ESCAPES: Record<string, Spell[]> = {
  url: URL_DIALECTS,
  'url-lower': URL_DIALECTS.map((spell) => (text) => spell(text).replace(/%[0-9A-F]{2}/g, (hex) => hex.toLowerCase())),
  json: JSON_DIALECTS,
  xml: [
    entityEncoder('&quot;', '&apos;'),
    entityEncoder('&quot;', '&#39;'),
    entityEncoder('&quot;', '&#x27;'),
    entityEncoder('&#34;', '&#39;'),
    entityEncoder('"', "'"),
  ],
  shell: [(text) => text.replaceAll("'", "'\\''"), (text) => text.replaceAll("'", `'"'"'`)],
};

/** Every spelling of `text`, plainest first. Several may be the same. */
export function formsOf(text: string): Form[] {
  const hex = hexOf(text);
  const base64 = [0, 1, 2].map((offset) => base64At(text, offset));
  return [
    { name: '', text },
    ...escapedForms(text),
    ...base64,
    ...base64.map((form) => ({
      name: form.name.replace('base64', 'base64url'),
      text: urlSafe(form.text),
      before: urlSafe(form.before),
      after: urlSafe(form.after),
      wraps: true,
    })),
    { name: 'hex', text: hex, wraps: true },
    { name: 'hex-upper', text: hex.toUpperCase(), wraps: true },
    ...base64.flatMap((form) => [
      { name: `${form.name}-url`, text: encodeURIComponent(form.text) },
      { name: `${form.name}-json`, text: form.text.replaceAll('/', '\\/') },
    ]),
    { name: 'url-all', text: hex.toUpperCase().replace(/../g, '%$&') },
    { name: 'url-lower-all', text: hex.replace(/../g, '%$&') },
    { name: 'json-all', text: Buffer.from(text, 'utf16le').swap16().toString('hex').replace(/.{4}/g, '\\u$&') },
  ];
}

function escapedForms(text: string): Form[] {
  if (/^[A-Za-z0-9]*$/.test(text)) return [];
  return Object.entries(ESCAPES).flatMap(([name, dialects]) =>
    dialects.map((spell, at) => ({ name: at === 0 ? name : `${name}-${at + 1}`, text: spell(text) })),
  );
}

/** The characters that `text` alone decides when it starts `offset` bytes into a group of three. */
function base64At(text: string, offset: number): Required<Form> {
  const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(text)]);
  const encoded = bytes.toString('base64');
  const [start, end] = [Math.ceil((offset * 8) / 6), Math.floor((bytes.length * 8) / 6)];
  const sharing = (at: number, foreignBits: number, shift: number): string =>
    Array.from({ length: 1 << foreignBits }, (_, bits) =>
      BASE64.charAt(BASE64.indexOf(encoded.charAt(at)) | (bits << shift)),
    ).join('');
  const ownLastBits = (bytes.length * 8) % 6;
  return {
    name: offset === 0 ? 'base64' : `base64-${offset}`,
    text: encoded.slice(start, end),
    before: offset === 0 ? '' : sharing(start - 1, offset * 2, 6 - offset * 2),
    after: ownLastBits === 0 ? '' : sharing(end, 6 - ownLastBits, 0),
    wraps: true,
  };
}
