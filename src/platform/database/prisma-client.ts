import { PrismaPg } from '@prisma/adapter-pg';
import { Pool, type QueryConfig } from 'pg';
import type { PooledConnection } from './connection-pool.js';
import { PrismaClient } from './generated/client.js';

export interface ConnectionSource {
  acquire(): Promise<PooledConnection>;
  withConnection<T>(callback: (connection: PooledConnection) => Promise<T>): Promise<T>;
}

/** Creates a client whose queries go through `Connection.send`, on the connections of `source`. */
export function createPrismaClient(source: ConnectionSource, schema: string): PrismaClient {
  // The adapter accepts only an instance of `Pool`. This one opens no connection of its own.
  const pool = Object.assign(new Pool(), {
    query: (query: QueryConfig) => source.withConnection((connection) => connection.send(query)),
    connect: async () => {
      const connection = await source.acquire();
      return {
        query: connection.send.bind(connection),
        release: connection.release.bind(connection),
        on: connection.on.bind(connection),
        removeListener: connection.removeListener.bind(connection),
      };
    },
  });
  // Prisma ignores `search_path`, which raw SQL follows.
  return new PrismaClient({ adapter: new PrismaPg(pool, { schema }) });
}
