import { Openings } from './openings.ts';

/** Where a credential lies in a text. */
export interface Credential {
  readonly kind: string;
  readonly start: number;
  readonly end: number;
}

/** A literal prefix, as a regular expression, and what must follow it. The prefix is hidden too, unless it is a label. */
type Shape = readonly [kind: string, prefix: string, rest: RegExp, prefixIs?: 'label'];

// Prefixes and lengths were checked against the rules of gitleaks (commit b58d3f1).
// Of two prefixes that begin alike, the longer comes first.
// Every repetition is bounded, so a prefix costs a bounded amount of work and the whole scan is linear.
const SHAPES: readonly Shape[] = [
  ['github-token', 'gh[pousr]_', /\d{1,12}_eyJ[\w.-]{40,2000}|[A-Za-z0-9]{36,255}/],
  ['github-token', 'github_pat_', /\w{60,255}/],
  [
    'gitlab-token',
    'gl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|agent|oas|soat|ffct)-',
    /[\w-]{20,300}(?:\.\w{2}\.\w{9}|\.\w{9}\b)?/,
  ],
  ['gitlab-token', 'GR1348941', /[\w-]{20}/],
  ['gitlab-session', '_gitlab_session=', /([a-z0-9]{32})/, 'label'],
  ['aws-access-key-id', 'A(?:KIA|SIA|BIA|CCA|3T[A-Z0-9])', /[A-Z0-9]{16}(?![A-Za-z0-9+/])/],
  [
    'aws-secret-key',
    'ecret_?[aA]ccess_?[kK]ey|ECRET_ACCESS_KEY|(?:aws_secret|AWS_SECRET)(?:_key|_KEY)?\\b',
    /[\\"' \t:=>]{1,24}([A-Za-z0-9+/]{40})(?![\w+/])/,
    'label',
  ],
  ['aws-secret-key', 'A(?:KIA|SIA)', /[A-Z0-9]{16}["' \t,:]{1,8}([A-Za-z0-9+/]{40})(?![\w+/])/, 'label'],
  ['aws-session-token', 'ession_?[tT]oken|ESSION_TOKEN', /[\\"' \t:=>]{1,24}([A-Za-z0-9+/]{100,4000}={0,2})/, 'label'],
  ['aws-bedrock-key', 'ABSK', /[A-Za-z0-9+/]{109,269}={0,2}/],
  ['aws-bedrock-key', 'bedrock-api-key-YmVk', /[A-Za-z0-9+/]{24,8000}={0,2}/],
  ['azure-client-secret', 'Q~', /[\w~.-]{31,34}(?![\w~.-])(?<=([\w~.]{3}\dQ~[\w~.-]{31,34}))/, 'label'],
  ['alibaba-access-key-id', 'LTAI', /[A-Za-z0-9]{20}(?![\w+/])/],
  ['azure-storage-key', 'AccountKey=|SharedAccessKey=', /([A-Za-z0-9+/]{43,86}={1,2})/, 'label'],
  ['google-api-key', 'AIza', /[\w-]{35}(?![\w+/-])/],
  ['google-oauth-secret', 'GOCSPX-', /[\w-]{28,64}/],
  ['google-access-token', 'ya29\\.', /[\w.-]{40,2048}/],
  ['slack-token', 'xox[abeoprs]-|xapp-', /\d{1,16}-[A-Za-z0-9-]{16,255}|[A-Za-z0-9]{16,48}/],
  [
    'slack-webhook',
    'hooks\\.slack\\.com/',
    /(?:services|workflows|triggers)\/([A-Z0-9]{8,16}\/[A-Za-z0-9/]{24,128})/,
    'label',
  ],
  ['teams-webhook', '/IncomingWebhook/', /([a-z0-9]{32}\/[\w/-]{36,120})/, 'label'],
  ['discord-webhook', '/api/webhooks/', /\d{17,20}\/([\w-]{60,100})/, 'label'],
  ['stripe-key', '[sr]k_(?:live|test|prod)_', /[A-Za-z0-9]{24,255}/],
  ['stripe-webhook-secret', 'whsec_', /[A-Za-z0-9+/]{32,128}={0,2}/],
  ['npm-token', 'npm_', /[A-Za-z0-9]{36,48}(?!\w)/],
  ['npm-token', '_authToken=', /"?(?!\w+\.env\.)([\w+/=.-]{20,2000})/, 'label'],
  ['pypi-token', 'pypi-AgE', /[\w-]{50,1000}/],
  ['rubygems-key', 'rubygems_', /[a-f0-9]{48}/],
  ['docker-token', 'dckr_[po]at_', /[\w-]{27,64}/],
  ['anthropic-key', 'sk-ant-', /[a-z]{2,8}\d\d-[\w-]{32,255}/],
  ['openai-key', 'sk-(?:proj|svcacct|admin)-', /[\w-]{40,255}/],
  ['openrouter-key', 'sk-or-v1-', /[a-f0-9]{64}/],
  ['openai-key', 'sk-', /[A-Za-z0-9]{48}(?![\w-])/],
  ['groq-key', 'gsk_', /[A-Za-z0-9]{52}/],
  ['xai-key', 'xai-', /[A-Za-z0-9]{80}/],
  ['hugging-face-token', 'hf_|api_org_', /[A-Za-z0-9]{34}(?!\w)/],
  ['sendgrid-key', 'SG\\.', /[\w-]{22}\.[\w-]{43}/],
  ['shopify-token', 'shp(?:at|ca|pa|ss)_', /[a-fA-F0-9]{32,64}/],
  ['digitalocean-token', 'do[opr]_v1_', /[a-f0-9]{64}/],
  ['databricks-token', 'dapi', /[a-f0-9]{32}(?:-\d)?(?!\w)/],
  ['vault-token', 'hv[sbr]\\.', /[\w-]{90,600}|[A-Za-z0-9]{24}(?![\w(])/],
  ['grafana-token', 'glsa_|glc_eyJ', /[\w+/]{32,400}={0,2}/],
  ['grafana-token', 'eyJrIjoi', /[A-Za-z0-9]{70,400}={0,2}/],
  ['linear-key', 'lin_api_', /[A-Za-z0-9]{40}/],
  ['notion-token', 'ntn_', /\d{11}[A-Za-z0-9]{35}/],
  ['figma-token', 'figd_', /[\w-]{40,200}/],
  ['sentry-token', 'sntry[su]_', /[\w+/=]{64,600}/],
  ['supabase-key', 'sbp_', /[a-f0-9]{40}/],
  ['supabase-key', 'sb_secret_', /[\w-]{31,64}/],
  ['tailscale-key', 'tskey-', /[a-z]{3,8}-[A-Za-z0-9]{8,24}-[A-Za-z0-9]{20,80}/],
  ['1password-token', 'ops_eyJ', /[\w+/-]{100,4000}={0,2}/],
  ['1password-key', 'A3-', /[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}/],
  ['adobe-secret', 'p8e-', /[A-Za-z0-9]{32}(?!\w)/],
  ['artifactory-key', 'AKCp', /[A-Za-z0-9]{69}(?![\w+/])/],
  ['artifactory-key', 'cmVmdGtu', /[A-Za-z0-9]{56}(?![\w+/])/],
  ['atlassian-token', 'ATATT3', /[\w=-]{186,400}/],
  ['brevo-key', 'xkeysib-', /[a-f0-9]{64}-[A-Za-z0-9]{16}/],
  ['clojars-token', 'CLOJARS_', /[a-z0-9]{60}/],
  ['cloudflare-key', 'v1\\.0-', /[a-f0-9]{24}-[a-f0-9]{146}/],
  ['doppler-token', 'dp\\.pt\\.', /[A-Za-z0-9]{43}/],
  ['dynatrace-token', 'dt0c01\\.', /[A-Za-z0-9]{24}\.[A-Za-z0-9]{64}/],
  ['easypost-key', 'EZ[AT]K', /[A-Za-z0-9]{54}(?![\w+/])/],
  ['fly-token', 'fo1_', /[\w-]{43}/],
  ['fly-token', 'fm(?:1[ar]|2)_', /[A-Za-z0-9+/]{100,4000}={0,2}/],
  ['heroku-key', 'HRKU-AA', /[\w-]{58}/],
  ['openshift-token', 'sha256~', /[\w-]{43}(?![\w-])/],
  ['perplexity-key', 'pplx-', /[A-Za-z0-9]{48}/],
  ['planetscale-token', 'pscale_(?:tkn|oauth|pw)_', /[\w=.-]{32,64}/],
  ['postman-key', 'PMAK-', /[a-fA-F0-9]{24}-[a-fA-F0-9]{34}/],
  ['prefect-key', 'pnu_', /[A-Za-z0-9]{36}/],
  ['pulumi-token', 'pul-', /[a-f0-9]{40}/],
  ['readme-key', 'rdme_', /[a-z0-9]{70}/],
  ['shippo-token', 'shippo_(?:live|test)_', /[a-fA-F0-9]{40}/],
  ['sourcegraph-token', 'sgp_', /(?:(?:[a-fA-F0-9]{16}|local)_)?[a-fA-F0-9]{40}/],
  ['square-token', 'sq0atp-', /[\w-]{22,60}/],
  ['terraform-token', '\\.atlasv1\\.', /[\w=-]{60,70}(?<=([A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,70}))/, 'label'],
  ['jwt', 'eyJ', /[A-Za-z0-9]{14}[\w-]{0,1000}\.eyJ[\w-]{14,8000}\.[\w-]{20,1400}/],
  // A PEM key in base64, as in a kubeconfig.
  ['private-key', 'LS0tLS1CRUdJTiB', /(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[A-Za-z0-9+/]{40,16000}={0,2}/],
  ['age-key', 'AGE-SECRET-KEY-1', /[A-Z0-9]{58}/],
];

const PREFIXES = new RegExp(SHAPES.map(([, prefix]) => prefix).join('|'), 'y');
let openings: Openings | undefined;
const MATCHERS = SHAPES.map(([kind, prefix, rest, prefixIs]) => ({
  kind,
  isLabelled: prefixIs === 'label',
  prefix: new RegExp(`^(?:${prefix})`),
  pattern: new RegExp(`(?:${prefix})(?:${rest.source})`, 'y'),
}));
const matchersByPrefix = new Map<string, typeof MATCHERS>();
/** A token does not begin inside a word or a run of base64, though it may follow `\n`, `%3D` or a colour code. */
const INSIDE_WORD = /(?<=[A-Za-z0-9])(?<!\\[nrt]|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\[[0-9;]{0,12}m)/y;

/** Every shape has a run of this many token characters, which begins at most `LABEL_REACH` after its prefix does. */
const MIN_RUN = 20;
const LABEL_REACH = 48;
const TOKEN_CHARACTERS = Uint8Array.from({ length: 256 }, (_, code) => +/[\w+/=.~-]/.test(String.fromCharCode(code)));

/** The vendors' tokens in `bytes`, which `text` holds one to a character. */
export function tokensIn(bytes: Uint8Array, text: string): Credential[] {
  const found: Credential[] = [];
  for (let start = nextRun(bytes, 0), end = 0; start < bytes.length; start = nextRun(bytes, end)) {
    const from = Math.max(end, start - LABEL_REACH);
    end = runEnd(bytes, start + MIN_RUN);
    openings ??= new Openings(SHAPES.map(([, prefix]) => prefix));
    for (let at = openings.next(bytes, from, end); at < end; ) {
      PREFIXES.lastIndex = at;
      const prefix = PREFIXES.exec(text)?.[0];
      const tokens = prefix ? tokensAt(text, at, prefix) : [];
      found.push(...tokens);
      at = openings.next(bytes, Math.max(at + 1, ...tokens.map((token) => token.end)), end);
    }
  }
  return found;
}

/** Looks at each possible run from its far end, so that one other character skips the whole of it. */
function nextRun(bytes: Uint8Array, from: number): number {
  for (let start = from, checked = from; start + MIN_RUN <= bytes.length; ) {
    let at = start + MIN_RUN - 1;
    while (at >= checked && TOKEN_CHARACTERS[bytes[at] as number]) at--;
    if (at < checked) return start;
    checked = start + MIN_RUN;
    start = at + 1;
  }
  return bytes.length;
}

function runEnd(bytes: Uint8Array, from: number): number {
  let end = from;
  while (end < bytes.length && TOKEN_CHARACTERS[bytes[end] as number]) end++;
  return end;
}

function matchersFor(found: string): typeof MATCHERS {
  const matchers = matchersByPrefix.get(found) ?? MATCHERS.filter(({ prefix }) => prefix.test(found));
  matchersByPrefix.set(found, matchers);
  return matchers;
}

function tokensAt(text: string, at: number, prefix: string): Credential[] {
  const tokens: Credential[] = [];
  INSIDE_WORD.lastIndex = at;
  const isInsideWord = INSIDE_WORD.test(text);
  for (const { kind, isLabelled, pattern } of matchersFor(prefix)) {
    if (isInsideWord && !isLabelled) continue;
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (!match) continue;
    const secret = match[1] ?? match[0];
    if (!isPlaceholder(secret)) tokens.push({ kind, start: pattern.lastIndex - secret.length, end: pattern.lastIndex });
  }
  return tokens;
}

/** As manuals write them: `ghp_xxxx…`, `glpat-your-token-goes-here`. AWS's example keys are hidden like real ones. */
function isPlaceholder(token: string): boolean {
  return /(?:x{16}|X{16}|0{16})$|^[a-z]+(?:[_-][a-z]+){3,}$/.test(token);
}
