import { statSync } from 'node:fs';
import { readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import { MIB } from '../../../common/units.js';
import { getFreeBytes } from './disk-space.js';
import { syncPath } from './fsync.js';

const SEGMENT_BYTES = 16 * MIB;
const SEGMENT_NAME = /^[\dA-F]{24}$/;
const STAT_BLOCK_BYTES = 512;

const READ_SEGMENT_NAMES = `
  SELECT pg_walfile_name(lsn) AS current, pg_walfile_name(lsn + ${SEGMENT_BYTES}) AS next
  FROM pg_current_wal_insert_lsn() AS lsn`;

interface SegmentNames {
  current: string;
  next: string;
}

/**
 * Leaves one allocated segment after the current one. No query may run concurrently.
 *
 * A checkpoint never deletes segments that were recycled for future use, and with Postgres's
 * defaults those take up to 1 GB. With one spare segment, the WAL can cycle on a full disk.
 */
export async function resizeSpareWal(db: PGlite, clusterDirectory: string): Promise<void> {
  const walDirectory = join(clusterDirectory, 'pg_wal');
  const { rows } = await db.query<SegmentNames>(READ_SEGMENT_NAMES);
  const [{ current, next }] = rows as [SegmentNames];
  for (const name of await readdir(walDirectory)) {
    const isSurplus = SEGMENT_NAME.test(name) ? name > next : name.startsWith('xlogtemp.');
    if (isSurplus) await rm(join(walDirectory, name));
  }

  const sparePath = join(walDirectory, next);
  if (getFreeBytes(walDirectory) < 2 * SEGMENT_BYTES) {
    // Recovery created the current segment as a sparse file, which needs the spare's blocks.
    if (!isAllocated(join(walDirectory, current))) await rm(sparePath, { force: true });
  } else if (!isAllocated(sparePath)) {
    const temporaryPath = join(walDirectory, 'xlogtemp.spare');
    await writeFile(temporaryPath, Buffer.alloc(SEGMENT_BYTES), { mode: 0o600, flush: true });
    await rename(temporaryPath, sparePath);
    syncPath(walDirectory);
  }
}

/** False if the segment at `path` is missing or sparse. */
function isAllocated(path: string): boolean {
  const { blocks = 0 } = statSync(path, { throwIfNoEntry: false }) ?? {};
  return blocks * STAT_BLOCK_BYTES >= SEGMENT_BYTES;
}
