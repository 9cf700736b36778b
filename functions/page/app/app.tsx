import type { VNode } from 'preact';
import { useErrorBoundary } from 'preact/hooks';
import { RunList } from '../list/run-list.tsx';
import { RunPage } from '../run/run-page.tsx';
import { useLoad } from '../ui/load.ts';
import { Failure, isRefusal, Loading } from '../ui/states.tsx';
import { address } from './address.ts';
import { useCell } from './cell.ts';
import { openSession, SessionContext } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { token } from './token.ts';
import { TopBar } from './top-bar.tsx';

function Content(): VNode {
  const here = useCell(address);
  const [error, reset] = useErrorBoundary();
  if (error) return <Failure title="Couldn't show this page" error={error} retry={reset} />;
  return here.run ? <RunPage key={here.run} id={here.run} address={here} /> : <RunList query={here.query} />;
}

export function App(): VNode {
  const given = useCell(token);
  const { value: session, error, retry } = useLoad(async () => (given ? openSession(given) : null), [given]);

  function body(): VNode {
    if (!given || isRefusal(error)) return <SignIn refusal={error} retry={retry} />;
    if (error) return <Failure title="Couldn't reach the service" error={error} retry={retry} />;
    if (!session) return <Loading what="rundiff" />;
    return (
      <SessionContext.Provider value={session}>
        <Content />
      </SessionContext.Provider>
    );
  }

  return (
    <>
      <TopBar identity={session?.identity} />
      <main>{body()}</main>
    </>
  );
}
