import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';

/** The fixed OIDs of template1 and template0, which are also their directory names. */
const TEMPLATE_DATABASE_OIDS = [1, 4];

/** Frees 15 MB without starting Postgres, so that crash recovery can run on a full disk. */
export async function deleteTemplateDatabaseFiles(clusterDirectory: string): Promise<void> {
  for (const oid of TEMPLATE_DATABASE_OIDS) {
    await rm(join(clusterDirectory, 'base', String(oid)), { recursive: true, force: true });
  }
}

/**
 * PGlite connects to one database and cannot vacuum the others. Their `datfrozenxid` would never
 * advance, so pg_xact would never be truncated and transaction ids would wrap around.
 */
export async function dropTemplateDatabases(db: PGlite): Promise<void> {
  const { rows } = await db.query<{ name: string }>(
    `SELECT quote_ident(datname) AS name FROM pg_database WHERE oid IN (${TEMPLATE_DATABASE_OIDS.join()})`,
  );
  for (const { name } of rows) {
    await db.exec(`ALTER DATABASE ${name} IS_TEMPLATE false`);
    await db.exec(`DROP DATABASE ${name}`);
  }
}
