import { join, relative } from 'node:path';
import { RundiffError } from '../../../shared/errors.ts';
import { MOST } from '../../../shared/format/bounds.ts';
import type { EventOf } from '../../../shared/format/manifest.ts';
import { isUtf8Path } from '../../../shared/git/path.ts';
import { Recording } from '../../lifecycle/recording.ts';
import { type Member, readRoster } from '../../lifecycle/roster.ts';
import type { Settings } from '../../settings/settings.ts';
import { findCurrentRun } from '../../state/current-run.ts';
import type { Run } from '../../state/run.ts';
import { shellQuote } from '../../trailers/trailer-script.ts';
import { History, type Point } from '../history.ts';
import { checkpointNow } from '../record.ts';
import { runLimited, shellCommand } from '../shell.ts';
import { runSpanOf } from '../spans.ts';
import { Workspace } from '../workspace.ts';
import { DiskView } from '../writer/disk-view.ts';
import { detectTestCommand } from './detect.ts';
import { newFailingLines, Tail } from './output.ts';

export interface TestOptions {
  /** A program and its arguments. Default: the configured command, or else a detected one. */
  command?: readonly string[] | undefined;
  /** Stops the tests, and nothing is recorded. */
  signal?: AbortSignal | undefined;
  /** The tests' own output as it comes, not masked. */
  onOutput?: ((chunk: Buffer, stream: 'stdout' | 'stderr') => void) | undefined;
  onNotice?: ((message: string) => void) | undefined;
}

export interface TestResult extends Pick<EventOf<'test'>, 'command' | 'scoped' | 'outcome' | 'exit_code' | 'duration'> {
  /** The last 80 lines, masked. */
  output: string;
  /** The checkpoint that was tested. Null where no run is recorded here, and so neither is the result. */
  checkpoint: { id: string; sha: string; repository: string } | null;
  /** Failing lines that the last try lacked. Null on a first try. */
  new_failures: string[] | null;
}

const TOUCHED = '{touched_paths}';

interface Subject {
  run: Run;
  member: Member;
}

const spelt = (argv: readonly string[]): string =>
  argv.map((word) => (/^[\w./:=@%+,{}-]+$/.test(word) ? word : shellQuote(word))).join(' ');

/** The run's changed files that are still there, as arguments for a command in `cwd`. */
async function touchedPaths(workspace: Workspace, subject: Subject | null, cwd: string): Promise<string[]> {
  const span = subject && (await runSpanOf(workspace, new History(subject.run), subject.member));
  if (!span) throw new RundiffError('invalid', 'no_run', `${TOUCHED} needs a run that was recorded here.`);
  const { workTree } = span.member;
  const disk = new DiskView(workTree);
  const paths = span.changes
    .map(({ path }) => path)
    .filter((path) => isUtf8Path(path) && disk.look(path).kind === 'file');
  // With no paths, most commands would test everything.
  if (paths.length === 0)
    throw new RundiffError('not_found', 'nothing_to_test', 'The run has touched no file that is still there.');
  return paths.map((path) => relative(cwd, join(workTree.root, path)).replace(/^[-@+]/, './$&'));
}

/** A whole argument becomes one for each path. Inside an argument, which a shell is to read, they are quoted. */
function expand(argv: readonly string[], paths: string[]): string[] {
  const quoted = paths.map(shellQuote).join(' ');
  // Quotes of the user's own around it would undo those.
  const placeholder = /(["']?)\{touched_paths\}\1/g;
  return argv.flatMap((word) => (word === TOUCHED ? paths : [word.replace(placeholder, () => quoted)]));
}

/** The latest checkpoint, which is taken now if the tree has moved on from it. */
async function exactCheckpoint(workspace: Workspace, { run, member }: Subject, options: TestOptions): Promise<Point> {
  const latest = (): Point | undefined =>
    new History(run).points.findLast((point) => point.repository === member.workTree.name);
  const known = latest();
  if (known?.tree === (await workspace.peek(run, member)).tree) return known;
  await checkpointNow(run, member, { onNotice: options.onNotice });
  return latest() as Point;
}

export function runTests(settings: Settings, options: TestOptions): Promise<TestResult> {
  return Workspace.using(settings, findCurrentRun(settings), async (workspace) => {
    const { run } = workspace;
    const roster = run ? readRoster(run) : [];
    const here = await workspace.workTreeHere();
    const member = roster.find(
      ({ workTree }) =>
        workTree.root === here.root || (here.plain && workTree.plain && here.root.startsWith(`${workTree.root}/`)),
    );
    const subject = run && member ? { run, member } : null;
    const { root } = member?.workTree ?? here;
    const given = options.command?.length ? options.command : null;
    const script = given ? spelt(given) : (settings.testCommand ?? detectTestCommand(root));
    if (!script) {
      const message = 'No way to run the tests was found. Give the command after --, or in RUNDIFF_TEST_COMMAND.';
      throw new RundiffError('invalid', 'no_test_command', message);
    }
    const cwd = given ? settings.cwd : root;
    const scoped = script.includes(TOUCHED);
    const argv = expand(given ?? shellCommand(script), scoped ? await touchedPaths(workspace, subject, cwd) : []);
    const point = subject && (await exactCheckpoint(workspace, subject, options));
    const command = workspace.wording.text(script, MOST.command);
    if (!given) options.onNotice?.(`Running ${command}`);

    const [tail, began] = [new Tail(), performance.now()];
    const onOutput = (chunk: Buffer, stream: 'stdout' | 'stderr'): void => {
      tail.add(chunk);
      options.onOutput?.(chunk, stream);
    };
    const { env, testTimeout: seconds } = settings;
    const code = await runLimited({ argv, cwd, env, seconds, signal: options.signal, onOutput });
    const outcome = code === null ? 'timed_out' : code === 0 ? 'passed' : 'failed';
    const duration = Math.round(performance.now() - began) / 1000;
    const result = { command, scoped, outcome, exit_code: code, duration, output: tail.masked(workspace) } as const;
    if (!subject || !point) return { ...result, checkpoint: null, new_failures: null };

    const { repository } = point;
    const tries = new History(subject.run).events
      .filter((event) => event.type === 'test')
      .filter((event) => event.repository === repository);
    const last = tries.findLast((event) => event.command === command) ?? tries.at(-1);
    await Recording.during(subject.run, options, async (recording) => {
      await recording.learnSecrets();
      await recording.append(() => [
        { type: 'test', at: new Date().toISOString(), repository, checkpoint: point.id, ...result },
      ]);
    });
    if ((await workspace.peek(subject.run, subject.member)).tree !== point.tree)
      options.onNotice?.('Files changed while the tests ran. The result is of the tree as it was before.');
    const fresh = outcome === 'passed' ? [] : newFailingLines(result.output, last?.output ?? '');
    return { ...result, checkpoint: { id: point.id, sha: point.sha, repository }, new_failures: last ? fresh : null };
  });
}
