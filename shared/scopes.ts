import type { Scope } from './api/tokens.ts';

export function hasScope({ scopes }: { scopes: readonly Scope[] }, scope: Scope): boolean {
  return scopes.includes(scope) || scopes.includes('admin');
}
