import type { ChangedFile } from '../../../shared/api/changes.ts';
import { quoteBytes } from '../../../shared/diff/quote-bytes.ts';

/** Names a file in a link. No path starts with a slash, which leaves room for the names that are not UTF-8. */
export const fileKey = (file: { path: string; path_base64?: string }): string =>
  file.path_base64 ? `/${file.path_base64}` : file.path;

/** Only a newline ends a line, and each line of content has a sign before it: no content can pass for a header. */
export const splitSections = (patch: string): string[] => (patch ? patch.split(/(?<=\n)(?=diff --git )/) : []);

/** Each file's part of a patch, by its first line. A file that changed its type has two sections under one. */
export function partsByHeader(patch: string): Map<string, string> {
  const parts = new Map<string, string>();
  for (const section of splitSections(patch)) {
    const [header = ''] = section.split('\n', 1);
    parts.set(header, (parts.get(header) ?? '') + section);
  }
  return parts;
}

function bytesOf(path: string, base64: string | undefined): string {
  return base64
    ? atob(base64)
    : Array.from(new TextEncoder().encode(path), (byte) => String.fromCharCode(byte)).join('');
}

/** The first line of a file's part. Making it is exact, where reading names out of one is not. */
export function headerOf(file: ChangedFile): string {
  const now = bytesOf(file.path, file.path_base64);
  const old = file.old_path === null ? now : bytesOf(file.old_path, file.old_path_base64);
  return `diff --git ${quoteBytes(`a/${old}`)} ${quoteBytes(`b/${now}`)}`;
}
