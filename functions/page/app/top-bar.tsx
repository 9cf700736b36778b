import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Identity } from '../../../shared/api/tokens.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Icon, IconButton } from '../ui/icon.tsx';
import { SHORTCUTS, useShortcuts } from '../ui/shortcuts.ts';
import { Text } from '../ui/text.tsx';
import { address, go, listLink, runLink } from './address.ts';
import { useCell } from './cell.ts';
import { toggleTheme } from './preferences.ts';
import { signOut } from './token.ts';

/** Where a page puts its main button, to have it in reach however far one has scrolled. */
export const TOP_BAR_ACTION = 'top-bar-action';

export function TopBar({ identity }: { identity: Identity | undefined }): VNode {
  const { run } = useCell(address);
  const [helping, setHelping] = useState(false);
  useShortcuts({ '?': () => setHelping(true), u: () => go(listLink()) });
  return (
    <header class="top-bar">
      <nav aria-label="Breadcrumb">
        <a class="brand" href={listLink()}>
          <Icon name="diff" /> rundiff
        </a>
        <a href={listLink()}>Runs</a>
        {run && (
          <a class="crumb" href={runLink(run)}>
            <Text>{run}</Text>
          </a>
        )}
      </nav>
      {identity && (
        <span class="quiet wide-only">
          <Text>{identity.name}</Text>
        </span>
      )}
      <span class="wide-only">
        <IconButton icon="keyboard" label="Keyboard shortcuts" onClick={() => setHelping(true)} />
      </span>
      <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
      {identity && <IconButton icon="leave" label="Sign out" onClick={signOut} />}
      <span id={TOP_BAR_ACTION} />
      {helping && (
        <Dialog title="Keyboard shortcuts" close={() => setHelping(false)}>
          <dl class="shortcuts">
            {Object.entries(SHORTCUTS).map(([key, meaning]) => (
              <div key={key}>
                <dt>
                  <kbd>{key}</kbd>
                </dt>
                <dd>{meaning}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </header>
  );
}
