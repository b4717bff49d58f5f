// Rules for all SQL, which must also work through a pooler in transaction mode:
//
// - Send it through `Sql`, never on a `pg` client. `Sql` supplies the schema, READ COMMITTED, UTC
//   and ISO dates, whatever the database's defaults are. Do not qualify names with a schema.
// - One `query` outside a transaction is atomic and takes one round trip, also through a pooler.
//   It must be valid in a transaction block. Await each query of a transaction before the next.
// - Keep no state in the session: no SET, LISTEN, PREPARE, temporary table, cursor WITH HOLD or
//   session advisory lock. SET LOCAL, `pg_notify` and `pg_advisory_xact_lock` are safe.
// - A statement's `name` is only an optimisation: through a pooler, it is planned on every call.
// - A `beginSql` starts with `BEGIN`, and names its isolation level unless that is READ COMMITTED.
// - Only migrations may use DDL or TRUNCATE: a server's role may lack those privileges.

import type { PoolConfig } from 'pg';
import { Connection, type Server } from './connection.js';
import { parseDatabaseUrl } from './database-url.js';
import { startEmbeddedPostgres, type EmbeddedPostgres } from './embedded/embedded-postgres.js';
import { createDatabaseError } from './errors.js';
import type { DatabaseLocation } from './location.js';
import { selectSchema, type SchemaChoice } from './schema-selection.js';
import { buildPoolConfig, selectServer } from './server-selection.js';
import type { Sql } from './sql.js';

/** The embedded database has one connection, so there a query may wait for all the others. */
const EMBEDDED_ACQUIRE_TIMEOUT_MS = 60_000;
/** A process's first connection may have to resume a serverless database. */
const FIRST_CONNECT_TIMEOUT_MS = 10_000;

/** Reads `pg_settings` because `transaction_timeout` exists only from Postgres 17. */
const DISABLE_TIMEOUTS = `
  SELECT set_config(name, '0', true) FROM pg_settings
  WHERE name IN ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')`;

export interface ConnectionConfig {
  selectServer(defaultTimeoutMs?: number): Promise<Server>;
  poolConfig: PoolConfig;
  /** The URL's `schema` parameter. */
  schema?: string;
}

/** Returns the connection config. If it starts the embedded database, the caller must stop it. */
export async function prepareConnection(
  location: DatabaseLocation,
): Promise<{ config: ConnectionConfig; embedded?: EmbeddedPostgres }> {
  try {
    if (location.databaseUrl) {
      const parameters = parseDatabaseUrl(location.databaseUrl, process.env);
      return {
        config: {
          selectServer: (timeoutMs) => selectServer(parameters, timeoutMs),
          poolConfig: buildPoolConfig(parameters),
          schema: parameters.schema,
        },
      };
    }
    const embedded = await startEmbeddedPostgres(location.dataDir);
    const poolConfig = {
      ...embedded.poolConfig,
      connectionTimeoutMillis: EMBEDDED_ACQUIRE_TIMEOUT_MS,
    };
    return {
      config: { selectServer: () => Promise.resolve({ config: poolConfig }), poolConfig },
      embedded,
    };
  } catch (error) {
    throw createDatabaseError('open', location, error);
  }
}

/** Runs `callback` in a transaction in the registry's schema, with no timeouts. */
export function runInDedicatedTransaction<T>(
  config: ConnectionConfig,
  callback: (sql: Sql, schema: SchemaChoice, server: Server) => Promise<T>,
  beginSql = 'BEGIN',
  advisoryLockId?: number,
): Promise<T> {
  return withClient(config, async (sql, server) => {
    await sql.query({ text: beginSql });
    await sql.query({ text: DISABLE_TIMEOUTS });
    if (advisoryLockId !== undefined)
      await sql.query({ text: 'SELECT pg_advisory_xact_lock($1)' }, [advisoryLockId]);
    const result = await callback(sql, await selectSchema(sql, config.schema), server);
    await sql.query({ text: 'COMMIT' });
    return result;
  });
}

/** A connection outside the pool, in autocommit mode and with no query timeout. */
export async function withClient<T>(
  config: ConnectionConfig,
  callback: (sql: Sql, server: Server) => Promise<T>,
): Promise<T> {
  const server = await config.selectServer(FIRST_CONNECT_TIMEOUT_MS);
  const connection = new Connection({
    ...server,
    config: { ...server.config, query_timeout: undefined },
  });
  try {
    await connection.connect();
    await connection.configureSession();
    return await callback(connection.sql, server);
  } finally {
    await connection.end();
  }
}
