import { main } from '../agent-uploader/cli/main.ts';
import { ALL_COMMANDS } from './commands.ts';

void main(ALL_COMMANDS);
