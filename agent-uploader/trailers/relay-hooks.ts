import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../settings/places.ts';
import { writeAtomically } from '../state/durable.ts';
import { makePrivateDir, readIfPresent, sweepTemps } from '../state/files.ts';
import { shellQuote, TRAILER_FUNCTION, TRAILER_HOOKS } from './trailer-script.ts';

// Git has one hooks folder. CMD's environment points it at rundiff's, where every hook relays to the one that git would
// have run, in whichever repository it is. `push-to-checkout` has no relay, since its mere presence changes what git does.
const OTHER_HOOKS = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit post-commit pre-rebase
  post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction
  pre-auto-gc post-rewrite sendemail-validate post-index-change p4-changelist p4-prepare-changelist p4-post-changelist
  p4-pre-submit`.split(/\s+/);

const relayDir = (home: string): string => join(home, 'hooks');

/** As `git -c` passes it on. GIT_CONFIG_KEY_0 would not do: some harnesses drop every variable with KEY in its name. */
const configEntry = (home: string): string => shellQuote(`core.hooksPath=${relayDir(home)}`);

function relayScript(home: string, hook: string): string {
  const addsTrailers = [...TRAILER_HOOKS, 'applypatch-msg'].includes(hook);
  const ending = addsTrailers
    ? `if [ -n "$own" ]; then "$own" "$@" || exit; fi\n${TRAILER_FUNCTION}rundiff_add_trailers "$@"\n`
    : `[ -z "$own" ] || exec "$own" "$@"\n`;
  return `#!/bin/sh
# Written by rundiff, and replaced if changed. It runs the repository's own ${hook} hook.
entry=${shellQuote(configEntry(home))}
case \${GIT_CONFIG_PARAMETERS:-} in
  "$entry") unset GIT_CONFIG_PARAMETERS ;;
  "$entry "*) GIT_CONFIG_PARAMETERS=\${GIT_CONFIG_PARAMETERS#"$entry "} ;;
  *" $entry"*) GIT_CONFIG_PARAMETERS=\${GIT_CONFIG_PARAMETERS%%" $entry"*}\${GIT_CONFIG_PARAMETERS#*" $entry"} ;;
esac
own=$(git rev-parse --git-path hooks/${hook} 2>/dev/null </dev/null)
if [ ! -f "$own" ] || [ ! -x "$own" ] || [ "$own" -ef "$0" ]; then own=; fi
${ending}`;
}

function writeRelays(home: string): void {
  const dir = makePrivateDir(relayDir(home));
  for (const hook of [...TRAILER_HOOKS, ...OTHER_HOOKS]) {
    const script = relayScript(home, hook);
    if (readIfPresent(join(dir, hook))?.toString() === script) continue;
    sweepTemps(dir);
    writeAtomically(join(dir, hook), script, { sync: false, mode: 0o500 });
  }
  // On a noexec mount git would pass over the relays, and so over the repository's own hooks.
  accessSync(join(dir, 'pre-commit'), constants.X_OK);
}

/** `env`, with what makes git add the run's trailers to commits. No repository's config changes. */
export function withTrailers(env: Environment, home: string): Environment {
  writeRelays(home);
  const inherited = env.GIT_CONFIG_PARAMETERS;
  if (inherited?.includes(configEntry(home))) return env;
  return { ...env, GIT_CONFIG_PARAMETERS: [inherited, configEntry(home)].filter(Boolean).join(' ') };
}

/** `env` without that, for asking git where a repository's own hooks are. */
export function withoutTrailers(env: Environment, home: string): Environment {
  return {
    ...env,
    GIT_CONFIG_PARAMETERS: env.GIT_CONFIG_PARAMETERS?.replace(configEntry(home), '').trim() || undefined,
  };
}
