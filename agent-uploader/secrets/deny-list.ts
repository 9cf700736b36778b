import picomatch from 'picomatch';

/** Files that hold secrets which no variable names. */
export const DEFAULT_DENY_PATTERNS: readonly string[] = [
  '.env',
  '.env.*',
  '*.env',
  '.envrc',
  '.dev.vars',
  '!.env*.{example,sample,template,dist}',
  '!{example,sample,template}.env',
  'id_{rsa,dsa,ecdsa,ed25519}{,_sk}',
  '*.{pem,key,p8,p12,pfx,ppk,jks,keystore}',
  '.{npmrc,pypirc,netrc,pgpass,htpasswd,git-credentials}',
  '*.tfstate{,.backup}',
  '**/.aws/credentials',
  '**/.docker/config.json',
  '**/.kube/config',
];

interface Rule {
  readonly denies: boolean;
  readonly onName: boolean;
  readonly pattern: RegExp;
}

/**
 * Gives `isDenied`. A glob without a `/` matches a file's name at any depth, one that ends in `/` a folder's files, and
 * any other the whole path. `!` makes an exception, and the last glob that matches decides. Case is ignored.
 */
export function createDenyList(patterns: readonly string[] = DEFAULT_DENY_PATTERNS): (path: string) => boolean {
  let rules: Rule[] | undefined;
  return (path: string): boolean => {
    rules ??= patterns.filter((glob) => /[^!/]/.test(glob)).map(ruleOf);
    const name = path.slice(path.lastIndexOf('/') + 1);
    return rules.findLast(({ onName, pattern }) => pattern.test(onName ? name : path))?.denies ?? false;
  };
}

function ruleOf(written: string): Rule {
  const glob = written.replace(/^!/, '');
  const rooted = glob.replace(/^([^/]+\/)$/, '**/$1').replace(/\/$/, '/**/*');
  return {
    denies: glob === written,
    onName: !glob.includes('/'),
    // The `s` flag lets a wildcard match a line break in a name.
    pattern: picomatch.makeRe(rooted.replace(/^\.?\//, ''), { dot: true, nonegate: true, flags: 'is' }),
  };
}
