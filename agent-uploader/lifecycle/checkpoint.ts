import { MOST } from '../../shared/format/bounds.ts';
import type { CheckpointKind } from '../../shared/format/manifest.ts';
import type { GitPath } from '../../shared/git/path.ts';
import type { CallId } from '../../shared/ids.ts';
import { commitCheckpoint } from '../capture/checkpoint.ts';
import { commitsBetween } from '../capture/history.ts';
import type { Snapshot } from '../capture/types.ts';
import type { LocalCheckpoint } from '../journal/events.ts';
import type { LegProgress } from '../journal/progress.ts';
import { DEFAULT_DENY_PATTERNS } from '../secrets/deny-list.ts';
import { randomId } from '../state/run.ts';
import type { Recording } from './recording.ts';
import type { Member } from './roster.ts';

/** What a checkpoint is taken for. */
export interface Occasion extends Pick<LocalCheckpoint, 'exit_code' | 'prompt' | 'reply' | 'recovered'> {
  kind: CheckpointKind;
  call?: CallId;
}

/** A checkpoint whose ref will be replaced, or that has none of its own, is held by one under `kept/` until it is pruned. */
function refsFor({ refs, ownsStart }: Member, { kind, call }: Occasion, id: string, isFirst: boolean): string[] {
  const kept = `${refs}/kept/${id}`;
  if (call) return [`${refs}/tasks/${call}/${kind === 'task_start' ? 'start' : 'end'}`];
  if (kind === 'end') return [`${refs}/end`, kept];
  return kind === 'start' && isFirst && ownsStart ? [`${refs}/start`] : [kept];
}

function changesSince(
  before: LegProgress | undefined,
  snapshot: Snapshot,
  { wording }: Recording,
): Pick<LocalCheckpoint, 'dirty' | 'omitted'> {
  const [wasDirty, wasOmitted] = [new Set(before?.dirty), new Map(before?.omitted)];
  const mask = (path: GitPath): GitPath => wording.path(path);
  const dirty = new Set(snapshot.dirty.map(mask));
  const omitted = new Map(snapshot.omitted.map(({ path, reason }) => [mask(path), reason]));
  return {
    dirty: {
      added: [...dirty].filter((path) => !wasDirty.has(path)),
      removed: [...wasDirty].filter((path) => !dirty.has(path)),
    },
    omitted: {
      added: [...omitted].flatMap(([path, reason]) => (wasOmitted.get(path) === reason ? [] : [{ path, reason }])),
      removed: [...wasOmitted.keys()].filter((path) => !omitted.has(path)),
    },
  };
}

function branchOf(recording: Recording, member: Member, snapshot: Snapshot): string | null {
  const branch = (member.parent ? undefined : recording.plan.branch) ?? snapshot.branch;
  return branch === null ? null : recording.wording.text(branch, MOST.branch);
}

export function isUnchanged(recording: Recording, member: Member, before: LegProgress, snapshot: Snapshot): boolean {
  if (snapshot.tree !== before.tree || snapshot.head !== before.head) return false;
  const { added, removed } = changesSince(before, snapshot, recording).omitted;
  return added.length + removed.length === 0 && branchOf(recording, member, snapshot) === before.branch;
}

/** Commits a snapshot and writes its refs. The event that it gives is ready for the journal. */
export async function commitSnapshot(
  recording: Recording,
  member: Member,
  before: LegProgress | undefined,
  snapshot: Snapshot,
  occasion: Occasion,
): Promise<LocalCheckpoint> {
  const { run, wording, settings } = recording;
  const { workTree } = member;
  const { root, gitDir, commonDir, remote } = workTree;
  const { kind, call, ...details } = occasion;
  const [id, at] = [randomId(), new Date().toISOString()];
  const subject = `guild run ${run.id} ${call ? `task ${call} ${kind.replace('task_', '')}` : kind}`;
  const [sha, commits] = await Promise.all([
    commitCheckpoint(workTree, {
      tree: snapshot.tree,
      parent: snapshot.head,
      subject,
      refs: refsFor(member, occasion, id, !before),
    }),
    before ? commitsBetween(workTree, before.head, snapshot.head, run.id) : [],
  ]);
  return {
    type: 'checkpoint',
    at,
    generation: recording.generation,
    id,
    leg: member.leg,
    repository: workTree.name,
    remote: remote && wording.text(remote, MOST.remote),
    kind,
    call_id: call ?? null,
    sha,
    tree: snapshot.tree,
    branch: branchOf(recording, member, snapshot),
    head_sha: snapshot.head,
    ...changesSince(before, snapshot, recording),
    commits: commits.map((commit) => ({ ...commit, paths: commit.paths.map((path) => wording.path(path)) })),
    ...details,
    ...(!before && { source: { root, gitDir, commonDir, deny: [...DEFAULT_DENY_PATTERNS, ...settings.deny] } }),
  };
}
