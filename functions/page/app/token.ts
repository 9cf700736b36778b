import { Cell } from './cell.ts';
import { recall, remember } from './storage.ts';

export const token = new Cell(recall('sessionStorage', 'token') ?? recall('localStorage', 'token'));

/** A token lasts as long as its tab, unless its owner asks for more. */
export function signIn(value: string, onThisDevice = false): void {
  remember('sessionStorage', 'token', value);
  if (onThisDevice) remember('localStorage', 'token', value);
  token.set(value);
}

export function signOut(): void {
  remember('sessionStorage', 'token', null);
  remember('localStorage', 'token', null);
  token.set(null);
}
