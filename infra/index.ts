export type { RundiffDomain, RundiffProps } from './props.ts';
export { Rundiff } from './rundiff.ts';
