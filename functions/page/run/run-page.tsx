import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { Address } from '../app/address.ts';
import { useSession } from '../app/session.ts';
import { useTitle } from '../ui/hooks.ts';
import { Icon } from '../ui/icon.tsx';
import { Failure, Loading } from '../ui/states.tsx';
import { useLiveRun } from './live-run.ts';
import { RunView } from './run-view.tsx';

export function RunPage({ id, address }: { id: string; address: Address }): VNode {
  const { shown, movedOn, error, refresh, advance } = useLiveRun(useSession().client, id);
  useTitle(id);
  useLayoutEffect(() => scrollTo(0, 0), []);
  if (!shown) {
    return error === undefined ? (
      <Loading what="the run" />
    ) : (
      <Failure title="Couldn't load the run" error={error} retry={refresh} />
    );
  }
  return (
    <>
      <RunView snapshot={shown} address={address} refresh={refresh} />
      <div class="toasts">
        {error !== undefined && <Failure title="Couldn't check for news" error={error} retry={refresh} />}
        {movedOn && (
          <div class="notice live" role="status">
            <Icon name="info" />
            <p>The run has moved on since this was loaded.</p>
            <button type="button" onClick={advance}>
              Show the latest
            </button>
          </div>
        )}
      </div>
    </>
  );
}
