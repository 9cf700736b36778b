import type { ChangedFile } from '../../shared/api/changes.ts';
import type { RundiffClient } from '../../shared/client/client.ts';
import { isAtOrUnder } from '../../shared/review/present-files.ts';
import type { Source } from './source.ts';

export function serviceSource(client: RundiffClient): Source {
  return {
    runs: ({ labels, commit, ...filter }, limit) =>
      (commit ? client.runsOfCommit(commit) : client.runs({ ...filter, label: labels })).all(limit),
    run: (id) => client.run(id),
    tasks: (id) => client.tasks(id).all(),
    checkpoints: (id) => client.checkpoints(id).all(),
    change(id, { repository, from, to, task }, { path, context, ignoreWhitespace }) {
      const isWanted = (file: ChangedFile): boolean =>
        path === undefined || [file.path, file.old_path].some((name) => name !== null && isAtOrUnder(name, path));
      const target = task === undefined ? { repository, from, to } : { repository, task };
      return {
        repository,
        from,
        to,
        files: async () => (await client.files(id, repository, { from, to }).all()).filter(isWanted),
        patch: () => client.patch(id, target, { path, context, ignore_whitespace: ignoreWhitespace }),
      };
    },
    close: () => {},
  };
}
