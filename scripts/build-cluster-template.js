// Writes the empty cluster that a first boot unpacks. No migration is applied and no server runs on
// it, so it contains no Rollcall table, secret or signing key.
import { existsSync } from 'node:fs';
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PGlite } from '@electric-sql/pglite';
import {
  packCluster,
  TEMPLATE_FILE,
} from '../build/platform/database/embedded/cluster-template.js';
import { dropTemplateDatabases } from '../build/platform/database/embedded/template-databases.js';

// The file name contains the PGlite version, so an upgrade rebuilds it.
if (!existsSync(TEMPLATE_FILE)) {
  const clusterDirectory = await mkdtemp(join(tmpdir(), 'rollcall-template-'));
  try {
    const db = await PGlite.create({ dataDir: clusterDirectory });
    await dropTemplateDatabases(db);
    // The shutdown checkpoint then leaves one WAL segment, which is almost all zeros.
    await db.exec('SET wal_recycle = off; SELECT pg_switch_wal()');
    await db.close();
    const temporaryFile = `${fileURLToPath(TEMPLATE_FILE)}.partial`;
    await writeFile(temporaryFile, await packCluster(clusterDirectory));
    await rename(temporaryFile, TEMPLATE_FILE);
  } finally {
    await rm(clusterDirectory, { recursive: true, force: true });
  }
}
