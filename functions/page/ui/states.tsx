import type { VNode } from 'preact';
import { messageOf, RundiffError } from '../../../shared/errors.ts';
import { signOut } from '../app/token.ts';
import { Icon } from './icon.tsx';
import { Text } from './text.tsx';

export const isRefusal = (error: unknown): boolean => error instanceof RundiffError && error.kind === 'unauthenticated';

export function Loading({ what }: { what: string }): VNode {
  return (
    <p class="loading" role="status">
      Loading {what}…
    </p>
  );
}

export function Failure({ title, error, retry }: { title: string; error: unknown; retry(): void }): VNode {
  return (
    <div class="notice bad" role="alert">
      <Icon name="alert" />
      <p>
        <strong>{title}</strong> <Text>{messageOf(error)}</Text>
      </p>
      <button type="button" onClick={isRefusal(error) ? signOut : retry}>
        {isRefusal(error) ? 'Sign in again' : 'Try again'}
      </button>
    </div>
  );
}
