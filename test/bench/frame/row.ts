import type { Figure } from './figures.ts';

export interface RowOptions {
  /** Fewer rounds and smaller inputs, to try a row rather than to publish it. */
  quick: boolean;
}

/** What a row's file exports as `measure`. It throws where it cannot run, or where a result is wrong. */
export type Row = (options: RowOptions) => AsyncIterable<Figure>;
