const COMMANDS = ['undo', 'redo', 'restore', 'discard', 'apply', 'collect', 'commit', 'remove'] as const;
export type ActCommand = (typeof COMMANDS)[number];

const ACT_ID = new RegExp(`^rundiff-(${COMMANDS.join('|')})-[0-9a-f]{8}$`);

/** The command behind a task of rundiff's own, or null for an agent's. */
export const commandOf = (call: string): ActCommand | null => (ACT_ID.exec(call)?.[1] as ActCommand) ?? null;
