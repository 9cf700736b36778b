import { reindexService } from '../../audit/administer.ts';
import { defineCommand, EXIT, JSON_FLAG, SERVICE_SETTINGS } from '../command.ts';

export default defineCommand({
  summary: "Restore the table's runs, reviews, holds and registered secrets from the bucket.",
  description: `It is safe to repeat, also on a service in use. Tokens and the access log are not in the bucket. It needs an
admin token, such as the deployment's first, which works with an empty table.`,
  settings: SERVICE_SETTINGS,
  flags: { cursor: { value: 'CURSOR', help: 'Go on from where an interrupted reindex had come to.' }, ...JSON_FLAG },
  examples: ['rundiff reindex'],
  async run({ flags, settings, out }) {
    const result = await reindexService(settings, {
      cursor: flags.cursor,
      onProgress: ({ runs, next_cursor }) => out.progress(`${runs} runs so far (--cursor ${next_cursor})`),
    });
    for (const { subject, error } of result.failed) out.notice(`${subject} was not restored. ${error}`);
    if (flags.json) out.json(result);
    else out.line(`Restored ${result.runs} runs, ${result.bases} bases and ${result.secrets} registered secrets.`);
    return result.failed.length > 0 ? EXIT.failed : EXIT.done;
  },
});
