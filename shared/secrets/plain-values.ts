const STOCK_VALUES = new Set(
  `administrator anonymous changeit changeme changethis database development disabled dummykey dummytoken enabled example
  localhost minioadmin mysecret mysecretpassword notneeded notrequired optional password placeholder postgres postgresql
  production rabbitmq redacted replaceme required rootpassword secretkey testpassword testsecret testtoken undefined
  username wordpress`.split(/\s+/),
);
const PLACEHOLDER = /^(?:\$\{[\w .{}]+\}|\$[A-Z_]+|<[a-z _-]+>|(?:your|YOUR)(?:[ _-][a-zA-Z]{1,8})+|[x*.0-]+|X+)$/;
const PATH = /^(?:~?\/|\.\.?\/|[A-Za-z]:\\)[\w.@ /\\-]+$/;
const WORDS = /^[A-Za-z][a-z]{0,11}(?:[ _.-](?:[A-Za-z][a-z]{0,11}|\d)){0,3}$/;
const BARE_URL = /^https?:\/\/[\w.-]+(?::\d+)?(\/[\w./%-]*)?$/;

/** A default, a placeholder or a path: masking it would hide ordinary text and protect nothing. */
export function isPlainlyNoSecret(value: string): boolean {
  if (STOCK_VALUES.has(value.toLowerCase().replace(/[ _-]/g, '')) || PLACEHOLDER.test(value)) return true;
  // One base64 key in 64 begins with a slash.
  return PATH.test(value) && !looksRandom(value);
}

/** Such as `service_account` or `us-east-1`. */
export function isPlainWords(value: string): boolean {
  return WORDS.test(value);
}

/** A URL with no credentials, no query and nothing like a webhook's key in its path. */
export function isPublicUrl(value: string): boolean {
  const match = BARE_URL.exec(value);
  return match !== null && !looksRandom(match[1] ?? '');
}

export function looksRandom(text: string): boolean {
  return (text.match(/[a-z\d][A-Z]|[A-Z]{2}[a-z]|\d[a-z]|\d{6}/g)?.length ?? 0) >= 3;
}
