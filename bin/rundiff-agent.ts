import { main } from '../agent-uploader/cli/main.ts';
import { COMMANDS } from '../agent-uploader/cli/registry.ts';

void main(COMMANDS);
