import { existsSync, fsyncSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { PGlite, type Extension } from '@electric-sql/pglite';
import { createClusterFromTemplate } from './cluster-template.js';
import { syncPath } from './fsync.js';
import { deleteTemplateDatabaseFiles, dropTemplateDatabases } from './template-databases.js';
import { resizeSpareWal } from './wal-segments.js';

/** The part of Emscripten's Node file system that PGlite writes through. */
interface NodeFileSystem {
  stream_ops: { fsync?: (stream: { nfd?: number; node: unknown }) => number };
  realPath(node: unknown): string;
}

const SETTINGS = {
  fsync: 'on',
  wal_sync_method: 'fsync',
  // There is no standby, and at this level VACUUM FULL does not copy the table into the WAL.
  wal_level: 'minimal',
  max_wal_senders: 0,
  // A checkpoint recycles one or two 16 MB segments, and deletes the rest.
  min_wal_size: '32MB',
  max_wal_size: '48MB',
  // Only during startup: with a sparse segment, crash recovery does not need 16 MB of free space.
  wal_init_zero: 'off',
  // Emscripten's posix_fallocate creates sparse files, which would defer ENOSPC to the checkpoint.
  file_extend_method: 'write_zeros',
  // WebAssembly memory is never returned to the operating system.
  maintenance_work_mem: '16MB',
  // ANALYZE samples 3,000 rows instead of 30,000.
  default_statistics_target: 10,
  // Early freezing leaves little work for an anti-wraparound VACUUM, and keeps pg_xact under 3 MB.
  vacuum_freeze_min_age: 100_000,
  vacuum_freeze_table_age: 10_000_000,
  vacuum_multixact_freeze_min_age: 100_000,
  vacuum_multixact_freeze_table_age: 10_000_000,
};

const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((param) => param !== '-F'),
  ...Object.entries(SETTINGS).flatMap(([name, value]) => ['-c', `${name}=${value}`]),
];

/**
 * PGlite's file system has no fsync, so a commit would not survive a power failure. This hook uses
 * an internal API: the version is pinned, and a test counts the system calls.
 */
const fsyncHook: Extension = {
  name: 'fsync',
  setup: (_, options: { preRun?: ((module: { NODEFS: NodeFileSystem }) => void)[] }) =>
    Promise.resolve({
      emscriptenOpts: { ...options, preRun: [...(options.preRun ?? []), addFsync] },
    }),
};

/**
 * PGlite would ignore the abort and stop responding. In a worker, `process.exit` ends only the
 * worker.
 */
const exitOnAbort: Extension = {
  name: 'exit on abort',
  setup: (_, options: object) =>
    Promise.resolve({ emscriptenOpts: { ...options, onAbort: () => process.exit(1) } }),
};

function addFsync({ NODEFS }: { NODEFS: NodeFileSystem }): void {
  NODEFS.stream_ops.fsync = ({ nfd, node }) => {
    // Emscripten opens no descriptor for a directory.
    if (nfd === undefined) syncPath(NODEFS.realPath(node));
    else fsyncSync(nfd);
    return 0;
  };
}

/** The caller must hold the directory lock. */
export async function openDurablePglite(clusterDirectory: string): Promise<PGlite> {
  if (!existsSync(clusterDirectory)) await createClusterFromTemplate(clusterDirectory);
  // A start on a full disk leaves this file empty, and Postgres then refuses to start.
  await rm(join(clusterDirectory, 'postmaster.pid'), { force: true });
  await deleteTemplateDatabaseFiles(clusterDirectory);
  const db = await PGlite.create({
    dataDir: clusterDirectory,
    startParams: START_PARAMS,
    extensions: { fsyncHook, exitOnAbort },
  });
  await resizeSpareWal(db, clusterDirectory);
  await db.exec('SET wal_init_zero = on');
  await dropTemplateDatabases(db);
  return db;
}
