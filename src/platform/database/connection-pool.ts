import { isDeepStrictEqual } from 'node:util';
import { Pool, type ClientBase, type PoolClient } from 'pg';
import type { Logger } from '../telemetry/logger.js';
import { Connection, type Server } from './connection.js';
import { isOutage, isReadOnlyError, toUnavailableError } from './errors.js';
import type { ConnectionConfig } from './session.js';

export type PooledConnection = Connection & PoolClient;

/** Connections to the writable server, which may change in a failover. */
export class ConnectionPool {
  /** True from a rejected write until `checkServer` finds a writable server. */
  isReadOnly = false;
  private needsCheck = false;
  private readonly pool: Pool;

  constructor(
    private readonly config: ConnectionConfig,
    public server: Server,
    schema: string,
    logger: Logger,
  ) {
    const getServer = (): Server => this.server;
    this.pool = new Pool({
      // oxlint-disable-next-line typescript/no-misused-promises -- pg awaits it; its types lag.
      onConnect: (client: ClientBase) => (client as Connection).configureSession(),
      ...config.poolConfig,
      idleTimeoutMillis: 0,
      Client: class extends Connection {
        constructor() {
          super(getServer(), schema);
        }
      },
    });
    this.pool.on('error', (error) =>
      logger.debug({ err: error }, 'An idle database connection was lost'),
    );
  }

  /** The caller must release the connection. */
  async acquire(): Promise<PooledConnection> {
    for (;;) {
      const connection = (await this.pool.connect().catch((error: unknown) => {
        this.needsCheck = true;
        throw error;
      })) as PooledConnection;
      if (connection.server === this.server) return connection;
      connection.release(true);
    }
  }

  reportError(connection: Connection, error: unknown): void {
    if (connection.server !== this.server || !isOutage(error)) return;
    this.needsCheck = true;
    if (isReadOnlyError(error)) this.isReadOnly = true;
  }

  /** After an error, selects the server again. Throws while no server is writable. */
  async checkServer(): Promise<void> {
    if (!this.needsCheck) return;
    const server = await this.config.selectServer().catch((error: unknown) => {
      throw toUnavailableError(error);
    });
    if (server.isReadOnly) throw toUnavailableError(new Error('No writable server was found'));
    // A read-only server's connections are always replaced: its host name may have moved.
    if (this.isReadOnly || !isDeepStrictEqual(server, this.server)) this.server = server;
    this.isReadOnly = false;
    this.needsCheck = false;
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}
