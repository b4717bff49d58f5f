import type { Socket } from 'node:net';
import { OperatorError } from '../../common/operator-error.js';
import {
  connectToLockHolder,
  hasEmbeddedDatabase,
} from '../../platform/database/embedded/embedded-postgres.js';
import { createDatabaseError } from '../../platform/database/errors.js';
import type { DatabaseLocation } from '../../platform/database/location.js';
import { runInDedicatedTransaction, prepareConnection } from '../../platform/database/session.js';
import { TruncatedExportError, parseExport, type Export } from './format.js';
import { BEGIN_SNAPSHOT, openSnapshot, readSnapshot } from './snapshot.js';

/** The export socket of a running server, in the directory of its embedded database. */
export const EXPORT_SOCKET = 'export.sock';

type Consumer<T> = (data: Export) => Promise<T>;

/** Calls `consume` with a consistent snapshot, whether or not servers are running. */
export async function withExport<T>(location: DatabaseLocation, consume: Consumer<T>): Promise<T> {
  try {
    if (location.databaseUrl) return await exportFromDatabase(location, consume);
    const server = await connectToLockHolder(location.dataDir, EXPORT_SOCKET);
    if (server) return await exportFromServer(server, consume);
    if (hasEmbeddedDatabase(location.dataDir)) return await exportFromDatabase(location, consume);
  } catch (error) {
    throw createDatabaseError('export', location, error);
  }
  throw new OperatorError(
    `There is no database in ${location.dataDir}. Set ROLLCALL_DATA_DIR or DATABASE_URL as for the server.`,
  );
}

async function exportFromDatabase<T>(location: DatabaseLocation, consume: Consumer<T>): Promise<T> {
  const { config, embedded } = await prepareConnection(location);
  try {
    return await runInDedicatedTransaction(
      config,
      async (sql) => {
        const header = await openSnapshot(sql, 'WITHOUT HOLD');
        return consume({ header, batches: readSnapshot(sql, header) });
      },
      BEGIN_SNAPSHOT,
    );
  } finally {
    await embedded?.stop();
  }
}

async function exportFromServer<T>(server: Socket, consume: Consumer<T>): Promise<T> {
  try {
    return await consume(await parseExport(readServerResponse(server)));
  } catch (error) {
    if (!(error instanceof TruncatedExportError)) throw error;
    throw new OperatorError('The server aborted the export. The cause is in its log.');
  } finally {
    server.destroy();
  }
}

/** A server that cannot start the export sends an error message instead of the header. */
async function* readServerResponse(server: Socket): AsyncGenerator<string> {
  let isFirstChunk = true;
  for await (const chunk of server.setEncoding('utf8') as AsyncIterable<string>) {
    if (isFirstChunk && !chunk.startsWith('{')) throw new Error(chunk);
    isFirstChunk = false;
    yield chunk;
  }
}
