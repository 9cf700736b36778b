import { existsSync, rmSync, statfsSync } from 'node:fs';
import { messageOf, RundiffError } from '../../shared/errors.ts';
import { GiB } from '../../shared/limits.ts';
import { enclosingClone, findWorkTree } from '../capture/discover.ts';
import { formatBytes } from '../delivery/progress-bar.ts';
import { status } from '../delivery/status.ts';
import { HARNESS_NAMES, HARNESSES } from '../hooks/harnesses.ts';
import { installedCommands } from '../hooks/install-harness.ts';
import { placeOf, refuseStateInside, sitesOf } from '../lifecycle/places.ts';
import { secretsOf } from '../secrets/in-force.ts';
import type { Settings } from '../settings/settings.ts';
import { writeAtomically } from '../state/durable.ts';
import { makePrivateDir, tempPath } from '../state/files.ts';
import { findRun, listRunIds } from '../state/run.ts';
import { withTrailers } from '../trailers/relay-hooks.ts';
import { type Finding, skipped, warning } from './checks.ts';

const NAMES_SHOWN = 5;

function some(names: string[]): string {
  const rest = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '';
  return names.slice(0, NAMES_SHOWN).join(', ') + rest;
}

export function checkState(settings: Settings): Finding {
  const { home, env, repos, cwd } = settings;
  if (repos || enclosingClone(cwd))
    for (const { root } of sitesOf([placeOf(settings)])) refuseStateInside(settings, root);
  const probe = tempPath(makePrivateDir(home));
  writeAtomically(probe, '');
  rmSync(probe);
  const { bavail, bsize } = statfsSync(home);
  const room = `${home} has ${formatBytes(bavail * bsize)} free.`;
  if (bavail * bsize < GiB) return warning(`${room} See \`rundiff prune\`.`);
  try {
    withTrailers(env, home);
    return room;
  } catch {
    return warning(`No program can run from ${home}, so commits get no trailers. Set RUNDIFF_HOME to another disk.`);
  }
}

export async function checkRepositories(settings: Settings): Promise<Finding> {
  if (!settings.repos && !enclosingClone(settings.cwd))
    return skipped(`${settings.cwd} is no repository. A run here would record it as a plain folder.`);
  const found: string[] = [];
  for (const { root } of sitesOf([placeOf(settings)])) {
    const { name, remote } = await findWorkTree(root, { stateDir: settings.home });
    found.push(`${name} (${remote ?? 'no remote'})`);
  }
  return found.length > 0 ? some(found) : warning(`There is no repository under ${settings.repos}.`);
}

export function checkSecrets(settings: Settings): Finding {
  const { secrets, warnings } = secretsOf(settings);
  const masked = `Masked: ${some([...new Set(secrets.map(({ label }) => label))]) || 'nothing'}.`;
  return warnings.length > 0 ? warning([masked, ...warnings].join(' ')) : masked;
}

/** A hook whose program has gone exits with 0 like any other, so only this check tells of it. */
export function checkHooks({ env }: Settings): Finding {
  const installed: string[] = [];
  const unreadable: string[] = [];
  for (const name of HARNESS_NAMES) {
    let commands: string[][] = [];
    try {
      commands = installedCommands(name, HARNESSES[name].file(env));
    } catch (error) {
      unreadable.push(messageOf(error));
    }
    const gone = commands
      .flatMap((words) => words.slice(0, 2))
      .find((word) => word.startsWith('/') && !existsSync(word));
    if (gone) {
      const message = `The hooks of ${name} run ${gone}, which is gone. Run \`rundiff hooks install ${name}\` again.`;
      throw new RundiffError('failed', 'stale_hook', message);
    }
    if (commands.length > 0) installed.push(name);
  }
  const summary = `Installed for: ${installed.join(', ') || 'no harness'}.`;
  return unreadable.length > 0 ? warning([summary, ...unreadable].join(' ')) : summary;
}

export function checkOutbox(settings: Settings): Finding {
  const runs = listRunIds(settings).flatMap((id) => findRun(settings, id) ?? []);
  const unsent = runs.map(status).filter(({ complete, running }) => !complete && !running);
  if (unsent.length === 0) return 'No finished run is waiting to be sent.';
  const waiting = `Only on this machine: ${some(unsent.map(({ run_id }) => run_id))}.`;
  return settings.url ? warning(`${waiting} Send them with \`rundiff push\`.`) : waiting;
}
