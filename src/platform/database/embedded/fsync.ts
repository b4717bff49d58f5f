import { closeSync, fsyncSync, openSync } from 'node:fs';

/** Flushes the file or directory at `path` to disk. */
export function syncPath(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
