/** `done` and `total` are bytes, and are 0 in a phase that cannot tell. */
export interface DeliveryProgress {
  phase: 'masking' | 'packing' | 'uploading' | 'verifying';
  done: number;
  total: number;
}

export type Report = (progress: DeliveryProgress) => void;

export const during = (phase: DeliveryProgress['phase']): DeliveryProgress => ({ phase, done: 0, total: 0 });
