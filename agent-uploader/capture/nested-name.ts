/** The name in a run of the submodule or worktree at `path` in the repository `parent`. */
export const nestedName = (parent: string, path: string): string => `${parent}~${path.replaceAll('/', '~')}`;

export function outermostOf<Named extends { name: string }>(repositories: readonly Named[]): Named[] {
  return repositories.filter(({ name }) => !repositories.some((other) => name.startsWith(nestedName(other.name, ''))));
}
