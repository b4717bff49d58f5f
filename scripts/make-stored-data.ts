// Writes test/fixtures/stored-data/<version>/ from the built server. See the README there.
import { execFileSync } from 'node:child_process';
import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { VERSION } from '../src/common/package.js';
import { runCliCommand, fetchStableResponses } from '../test/support/exports.js';
import { PostgresServer } from '../test/support/postgres-server.js';
import { Rollcall } from '../test/support/rollcall.js';
import { seedRegistry } from '../test/support/sample-registry.js';

const outputDirectory = join('test/fixtures/stored-data', VERSION);
const exportPath = join(outputDirectory, 'export.jsonl.gz');
const dataDir = await mkdtemp(join(tmpdir(), 'rollcall-fixture-'));

async function fillEmbedded(): Promise<void> {
  const rollcall = await Rollcall.start({ ROLLCALL_DATA_DIR: dataDir });
  try {
    const sample = await seedRegistry(rollcall.admin);
    const expected = { ...sample, replies: await fetchStableResponses(rollcall.admin) };
    await writeFile(
      join(outputDirectory, 'expected.json'),
      `${JSON.stringify(expected, undefined, 2)}\n`,
    );
  } finally {
    await rollcall.child.kill('SIGTERM');
  }
  await runCliCommand(['export', exportPath], { ROLLCALL_DATA_DIR: dataDir });
}

/**
 * The WAL is most of a new data directory. After a clean shutdown only its last segment is needed.
 */
async function packEmbedded(): Promise<void> {
  const clusterDirectory = join(dataDir, 'database/postgres');
  const db = await PGlite.create({ dataDir: clusterDirectory });
  await db.exec('SELECT pg_switch_wal(); CHECKPOINT');
  const { rows } = await db.query<{ name: string }>(
    'SELECT pg_walfile_name(pg_current_wal_insert_lsn()) AS name',
  );
  await db.close();
  for (const name of await readdir(join(clusterDirectory, 'pg_wal'))) {
    if (/^[\dA-F]{24}$/.test(name) && name !== rows[0]?.name)
      await rm(join(clusterDirectory, 'pg_wal', name));
  }
  const archive = join(outputDirectory, 'embedded.tar.xz');
  execFileSync('tar', [
    '-cf',
    archive,
    '-I',
    'xz -9e',
    '--owner=0',
    '--group=0',
    '-C',
    dataDir,
    'database',
  ]);
}

async function dumpPostgres(): Promise<void> {
  const postgres = await PostgresServer.create();
  try {
    await runCliCommand(['import', exportPath], { DATABASE_URL: postgres.url });
    execFileSync('pg_dump', [
      '-Fc',
      '--no-owner',
      '-f',
      join(outputDirectory, 'postgres.dump'),
      postgres.url,
    ]);
  } finally {
    await postgres.remove();
  }
}

try {
  await rm(outputDirectory, { recursive: true, force: true });
  await mkdir(outputDirectory, { recursive: true });
  await fillEmbedded();
  await packEmbedded();
  await dumpPostgres();
  execFileSync('npx', ['prettier', '--write', join(outputDirectory, 'expected.json')]);
} finally {
  await rm(dataDir, { recursive: true });
}
