import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import pLimit from 'p-limit';
import { Database } from '../../platform/database/database.js';
import { describeDatabaseError } from '../../platform/database/errors.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { EXPORT_SOCKET } from './export.js';
import { formatExport } from './format.js';
import { BEGIN_SNAPSHOT, closeSnapshot, openSnapshot, readSnapshot } from './snapshot.js';

const MAX_QUEUED_EXPORTS = 4;
/** A stalled client retains a copy of the data on disk and blocks the next client. */
const IDLE_TIMEOUT_MS = 600_000;

/**
 * Only this process can read its embedded database, so `rollcall export` requests the data over a
 * socket. The socket is in the database's private directory: any user who can connect can also read
 * the files.
 */
@Injectable()
export class ExportListener implements OnModuleInit, OnModuleDestroy {
  private readonly shutdown = new AbortController();
  private readonly runSequentially = pLimit(1);
  /**
   * With `allowHalfOpen`, a client that disconnects fails the next write instead of ending the
   * stream.
   */
  private readonly server = createServer({ allowHalfOpen: true }, (socket) => {
    // `pipeline` reports the error when this connection is dequeued.
    socket.on('error', () => undefined);
    void this.runSequentially(() => this.handleConnection(socket));
  });

  constructor(
    private readonly database: Database,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async onModuleInit(): Promise<void> {
    if (!this.database.embedded) return;
    const path = join(this.database.embedded.socketDirectory, EXPORT_SOCKET);
    await rm(path, { force: true });
    this.server.maxConnections = MAX_QUEUED_EXPORTS;
    await once(this.server.listen(path), 'listening');
  }

  async onModuleDestroy(): Promise<void> {
    this.server.close();
    this.shutdown.abort();
    await this.runSequentially(() => undefined);
  }

  private async handleConnection(socket: Socket): Promise<void> {
    socket.setTimeout(IDLE_TIMEOUT_MS, () =>
      socket.destroy(new Error(`The export client was idle for ${IDLE_TIMEOUT_MS} ms`)),
    );
    try {
      await this.sendExport(socket);
      this.logger.info('The database was exported');
    } catch (error) {
      const cause = describeDatabaseError(error);
      if (socket.bytesWritten === 0) socket.write(cause);
      socket.destroySoon();
      this.logger.warn({ cause }, 'An export was aborted');
    }
  }

  /**
   * The embedded database has one session. It is locked only to open the snapshot, not while a slow
   * client reads.
   */
  private async sendExport(socket: Socket): Promise<void> {
    const { database } = this;
    const { signal } = this.shutdown;
    signal.throwIfAborted();
    const header = await database.transaction(
      (sql) => openSnapshot(sql, 'WITH HOLD'),
      BEGIN_SNAPSHOT,
    );
    try {
      const text = formatExport({ header, batches: readSnapshot(database, header) });
      await pipeline(Readable.from(text), socket, { signal });
      socket.destroySoon();
    } finally {
      await closeSnapshot(database, header);
    }
  }
}
