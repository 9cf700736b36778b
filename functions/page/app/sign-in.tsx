import type { VNode } from 'preact';
import { messageOf } from '../../../shared/errors.ts';
import { useTitle } from '../ui/hooks.ts';
import { signIn } from './token.ts';

export function SignIn({ refusal, retry }: { refusal: unknown; retry(): void }): VNode {
  useTitle('Sign in');

  function submit(event: Event): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    signIn(String(form.get('token')).trim(), form.has('remember'));
    retry();
  }

  return (
    <form class="card sign-in" method="post" onSubmit={submit}>
      <h1>Sign in to review runs</h1>
      <p class="quiet">
        Paste a token with the <code>read</code> scope, and <code>review</code> to approve. An admin makes one with:
      </p>
      <pre>rundiff token create --scope read --scope review</pre>
      <label class="field">
        Token
        <input name="token" type="password" autocomplete="off" required />
      </label>
      <label class="check">
        <input name="remember" type="checkbox" /> Remember on this device
      </label>
      {refusal !== undefined && (
        <p class="notice bad" role="alert">
          {messageOf(refusal)}
        </p>
      )}
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}
