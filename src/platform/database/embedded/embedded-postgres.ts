import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { PoolConfig } from 'pg';
import { OperatorError } from '../../../common/operator-error.js';
import { USE_UTC } from '../sql.js';
import { releaseReserveIfDiskFull } from './disk-space.js';
import { connectIfListening, lockDirectory } from './directory-lock.js';
import { PgliteThread } from './pglite-thread.js';

/** On macOS, the maximum length of a socket path is 104 bytes, including the file name. */
const MAX_SOCKET_DIRECTORY_BYTES = 85;
const DATABASE_DIRECTORY = 'database';
const CLUSTER_DIRECTORY = 'postgres';

export interface EmbeddedPostgres {
  poolConfig: PoolConfig;
  /** Contains the cluster, the sockets and the reserve file. */
  directory: string;
  /** A path to `directory` that is short enough for additional Unix sockets. */
  socketDirectory: string;
  /** Returns the cause of the crash, or undefined while the database is running. */
  getFailure(): Error | undefined;
  stop(): Promise<void>;
}

export function hasEmbeddedDatabase(dataDir: string): boolean {
  return existsSync(join(dataDir, DATABASE_DIRECTORY, CLUSTER_DIRECTORY));
}

/**
 * Connects to the lock holder's socket `socketName`. Returns undefined if no process listens on it.
 */
export async function connectToLockHolder(
  dataDir: string,
  socketName: string,
): Promise<Socket | undefined> {
  const shortPath = await createShortPath(join(dataDir, DATABASE_DIRECTORY));
  try {
    return await connectIfListening(join(shortPath.path, socketName));
  } finally {
    await shortPath.remove();
  }
}

/** Serves PGlite on a Unix socket from a worker thread, so that queries do not block discovery. */
export async function startEmbeddedPostgres(dataDir: string): Promise<EmbeddedPostgres> {
  const databaseDirectory = join(dataDir, DATABASE_DIRECTORY);
  await mkdir(databaseDirectory, { recursive: true, mode: 0o700 });
  // Locking creates a directory, which needs a free block.
  await releaseReserveIfDiskFull(databaseDirectory);
  const shortPath = await createShortPath(databaseDirectory);

  const unlock = await lockDirectory(shortPath.path);
  if (!unlock) {
    await shortPath.remove();
    throw new OperatorError(
      `Another Rollcall is using ${dataDir}. Stop it, or set ROLLCALL_DATA_DIR to another directory.`,
    );
  }

  const thread = new PgliteThread({
    clusterDirectory: join(databaseDirectory, CLUSTER_DIRECTORY),
    socketPath: join(shortPath.path, '.s.PGSQL.5432'),
  });
  const stop = async (): Promise<void> => {
    await thread.stop();
    await unlock();
    await shortPath.remove();
  };
  await thread.start().catch(async (error: unknown) => {
    await stop();
    throw error;
  });

  return {
    directory: databaseDirectory,
    socketDirectory: shortPath.path,
    poolConfig: {
      host: shortPath.path,
      port: 5432,
      user: 'postgres',
      database: 'postgres',
      ssl: false,
      // PGlite is one session, which also outlives a connection and its prepared statements.
      max: 1,
      // oxlint-disable-next-line typescript/no-misused-promises -- pg awaits it; its types lag.
      onConnect: (client) => client.query(`DEALLOCATE ALL; ${USE_UTC}`),
    },
    getFailure: () => thread.failure,
    stop,
  };
}

async function createShortPath(
  directory: string,
): Promise<{ path: string; remove(): Promise<void> }> {
  if (Buffer.byteLength(directory) <= MAX_SOCKET_DIRECTORY_BYTES) {
    return { path: directory, remove: () => Promise.resolve() };
  }
  const parent = await mkdtemp(join(tmpdir(), 'rollcall-'));
  const path = join(parent, 'db');
  await symlink(directory, path);
  return { path, remove: () => rm(parent, { recursive: true, force: true }) };
}
