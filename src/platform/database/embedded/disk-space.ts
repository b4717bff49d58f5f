import { statfsSync } from 'node:fs';
import { appendFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { MIB } from '../../../common/units.js';
import { isDiskFull } from '../errors.js';

/** Covers what startup and a checkpoint allocate: lock files, caches, pg_xact and pg_subtrans pages. */
const RESERVE_BYTES = 4 * MIB;
const RESERVE_FILE = 'reserved-space';

export function getFreeBytes(directory: string): number {
  const { bavail, bsize } = statfsSync(directory);
  return bavail * bsize;
}

/** Allocates the reserve file in `directory`, or as much of it as fits. */
export async function allocateReserve(directory: string): Promise<void> {
  const path = join(directory, RESERVE_FILE);
  try {
    await appendFile(path, '');
    const { size } = await stat(path);
    if (size < RESERVE_BYTES) await appendFile(path, Buffer.alloc(RESERVE_BYTES - size));
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
}

/** Deletes the reserve file in `directory` if less than its size is free. */
export async function releaseReserveIfDiskFull(directory: string): Promise<void> {
  if (getFreeBytes(directory) >= RESERVE_BYTES) return;
  await rm(join(directory, RESERVE_FILE), { force: true });
}
