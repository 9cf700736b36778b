/** The hooks that add the trailers. `--no-verify` skips the second, and an editor runs after the first. */
export const TRAILER_HOOKS = ['prepare-commit-msg', 'commit-msg'] as const;

/**
 * Defines the POSIX shell function `rundiff_add_trailers FILE [SOURCE]`, which takes the arguments of either hook. It
 * does nothing unless a run's variable is set, is safe to repeat, and never fails a commit.
 */
export const TRAILER_FUNCTION = `rundiff_add_trailers() (
  export LC_ALL=C
  run=\${RUNDIFF_RUN_ID:-\${GUILD_RUN_ID:-}}
  agent=\${RUNDIFF_AGENT_ID:-\${GUILD_AGENT_ID:-unknown}}
  case $run in '' | *[!A-Za-z0-9._-]*) exit 0 ;; esac
  case $agent in *[!A-Za-z0-9._-]*) agent=unknown ;; esac
  ours='^Guild-(Run|Agent): [A-Za-z0-9._-]+$'
  wanted=$(printf 'Guild-Run: %s\\nGuild-Agent: %s' "$run" "$agent")
  if [ "$(grep -aE "$ours" <"$1")" = "$wanted" ]; then
    [ "$(git interpret-trailers --parse --no-divider <"$1" | grep -aE "$ours")" = "$wanted" ] && exit 0
  fi

  # With no editor, a line that begins with # is text, as in -m '#12 fix'.
  comments=rundiff.comments=kept
  if [ "\${GIT_EDITOR:-}" = : ] && [ -n "\${2:-}" ] && ! grep -aq -e '-- >8 --' <"$1"; then
    comments=core.commentChar=$(printf '\\001')
  fi
  # An empty message stays empty, so that it still aborts the commit.
  message=$(grep -avE "$ours" <"$1")
  [ -n "$(printf '%s\\n' "$message" | sed '/-- >8 --/,$d' | git -c "$comments" stripspace --strip-comments)" ] || exit 0
  message=$(printf '%s\\n' "$message" | git -c "$comments" interpret-trailers --no-divider --where end \\
    --if-exists add --if-missing add --trailer "Guild-Run: $run" --trailer "Guild-Agent: $agent") || exit 0
  printf '%s\\n' "$message" >"$1"
  exit 0
)
`;

export const shellQuote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
