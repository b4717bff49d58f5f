import type { PoolClient, QueryResultRow } from 'pg';
import type { Logger } from '../telemetry/logger.js';
import { ConnectionPool, type PooledConnection } from './connection-pool.js';
import type { Server } from './connection.js';
import type { EmbeddedPostgres } from './embedded/embedded-postgres.js';
import { Maintenance } from './embedded/maintenance.js';
import { toUnavailableError, createDatabaseError, describeDatabaseError } from './errors.js';
import type { PrismaClient } from './generated/client.js';
import { migrateDatabase } from './migrate.js';
import type { DatabaseLocation } from './location.js';
import { createPrismaClient } from './prisma-client.js';
import { prepareConnection, withClient, type ConnectionConfig } from './session.js';
import type { Sql, Statement } from './sql.js';

/** An embedded or external Postgres. Ordinary queries use Prisma, and batches use raw SQL. */
export class Database implements Sql {
  /** Only for the embedded database: a Postgres server has its own checkpointer and autovacuum. */
  readonly maintenance?: Maintenance;
  private readonly prisma: PrismaClient;

  private constructor(
    private readonly pool: ConnectionPool,
    schema: string,
    readonly embedded?: EmbeddedPostgres,
  ) {
    this.prisma = createPrismaClient(
      {
        acquire: () => pool.acquire(),
        withConnection: (callback) => this.withConnection(callback),
      },
      schema,
    );
    if (embedded) this.maintenance = new Maintenance(this, embedded.directory);
  }

  /** Connects and migrates. */
  static async open(location: DatabaseLocation, logger: Logger): Promise<Database> {
    const { config, embedded } = await prepareConnection(location);
    try {
      // Before migrating, since a migration may need the space that this frees.
      if (embedded) await runStartupMaintenance(config, embedded, logger);
      const { server, schema } = await migrateDatabase(config);
      if (schema.alias !== undefined)
        logger.info(`The tables are in the schema "${schema.name}", not "${schema.alias}".`);
      if (server.isPooler)
        logger.info('Connected through a pooler: LISTEN and prepared statements are disabled.');
      const pool = new ConnectionPool(config, server, schema.name, logger);
      return new Database(pool, schema.name, embedded);
    } catch (error) {
      await embedded?.stop();
      throw createDatabaseError('open', location, error);
    }
  }

  /** A failover replaces it with another object. */
  get server(): Server {
    return this.pool.server;
  }

  /** True if the server rejects writes. It may then be a standby that has fallen behind. */
  get isReadOnly(): boolean {
    return this.pool.isReadOnly;
  }

  /** After an error, looks for a writable server among the URL's hosts, and switches to it. */
  checkServer(): Promise<void> {
    return this.pool.checkServer();
  }

  query<Row extends QueryResultRow>(statement: Statement, values?: unknown[]): Promise<Row[]> {
    return this.withConnection(({ sql }) => sql.query<Row>(statement, values));
  }

  transaction<T>(callback: (sql: Sql) => Promise<T>, beginSql = 'BEGIN'): Promise<T> {
    return this.withConnection(async ({ sql }) => {
      await sql.query({ text: beginSql });
      const result = await callback(sql);
      await sql.query({ text: 'COMMIT' });
      return result;
    });
  }

  async orm<T>(callback: (prisma: PrismaClient) => Promise<T>): Promise<T> {
    try {
      return await callback(this.prisma);
    } catch (error) {
      throw this.toOutageError(error);
    }
  }

  async close(): Promise<void> {
    await this.prisma.$disconnect();
    await this.pool.close();
    await this.embedded?.stop();
  }

  private toOutageError(error: unknown): unknown {
    return toUnavailableError(this.embedded?.getFailure() ?? error);
  }

  private async withConnection<T>(
    callback: (connection: PooledConnection) => Promise<T>,
  ): Promise<T> {
    const connection = await this.pool.acquire().catch((error: unknown) => {
      throw this.toOutageError(error);
    });
    try {
      const result = await callback(connection);
      connection.release();
      return result;
    } catch (error) {
      this.pool.reportError(connection, error);
      // Closing the connection also rolls back, without waiting on one that may have stalled.
      // The embedded connection is reused instead: PGlite leaks 128 bytes for each new one.
      const isReusable = this.embedded !== undefined && (await tryRollback(connection));
      connection.release(!isReusable);
      throw error;
    }
  }
}

/**
 * A failure does not abort startup: the background jobs retry everything except large compactions.
 */
async function runStartupMaintenance(
  config: ConnectionConfig,
  { directory }: EmbeddedPostgres,
  logger: Logger,
): Promise<void> {
  await withClient(config, (sql) => new Maintenance(sql, directory).runAtStartup()).catch(
    (error: unknown) =>
      logger.warn(
        { cause: describeDatabaseError(error) },
        'Startup maintenance of the embedded database failed',
      ),
  );
}

/** Returns false if the connection is lost. */
function tryRollback(client: PoolClient): Promise<boolean> {
  return client.query('ROLLBACK').then(
    () => true,
    () => false,
  );
}
