// Runs one request from `runOffline` in embedded-cluster.ts. PGlite cannot be loaded inside Jest.
import { writeSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';

/** A multiple of the ids on one page of pg_xact and pg_subtrans: Postgres creates a page at its first id. */
const XID_ALIGNMENT = 32_768n;
/** In `TransamVariablesData`, after `nextOid` and `oidCount`. */
const NEXT_XID_OFFSET = 8;

const { clusterDirectory, statements, skippedXidCount, shouldCrash } = JSON.parse(process.argv[2]);
const db = await PGlite.create({ dataDir: clusterDirectory });

if (skippedXidCount) {
  const memory = new DataView(db.Module.HEAPU8.buffer);
  const address = memory.getUint32(Number(db.Module._TransamVariables), true) + NEXT_XID_OFFSET;
  const nextXid = memory.getBigUint64(address, true) + BigInt(skippedXidCount);
  memory.setBigUint64(address, nextXid - (nextXid % XID_ALIGNMENT), true);
  await db.query('SELECT pg_current_xact_id()');
}

let rows = [];
for (const statement of statements) ({ rows } = await db.query(statement));
writeSync(1, JSON.stringify(rows));
if (shouldCrash) process.kill(process.pid, 'SIGKILL');
await db.close();
