import { Injectable } from '@nestjs/common';
import { Scheduler } from '../scheduler/scheduler.js';
import { Connection } from '../database/connection.js';
import { Database } from '../database/database.js';
import { toUnavailableError } from '../database/errors.js';
import { LogFollower } from './log-follower.js';
import { isOwnCommitId } from './commit-id.js';

const CHECK_INTERVAL_MS = 1000;

/**
 * Triggers `catchUp` when another replica commits. A notification may be lost: the follower also
 * polls. Through a pooler it only polls, because LISTEN would remain in a shared session.
 */
@Injectable()
export class LogListener {
  private client?: Connection;

  constructor(
    private readonly database: Database,
    private readonly follower: LogFollower,
    scheduler: Scheduler,
  ) {
    if (database.embedded) return;
    scheduler.repeat('listen for changes', CHECK_INTERVAL_MS, () => this.ensureListening());
  }

  close(): void {
    // Not `end`, which would wait on a connection that has stalled.
    this.client?.connection.stream.destroy();
    this.client = undefined;
  }

  private async ensureListening(): Promise<void> {
    const { server } = this.database;
    if (this.client?.server !== server) this.close();
    if (server.isPooler) return;
    try {
      if (!this.client) await this.connect();
      // LISTEN is idempotent, and also serves as a health check of the connection.
      await this.client?.query('LISTEN rollcall_log');
    } catch (error) {
      this.close();
      throw toUnavailableError(error);
    }
  }

  private async connect(): Promise<void> {
    this.client = new Connection(this.database.server);
    this.client.on('notification', ({ payload = '' }) => {
      // The follower's poll reports the error.
      if (!isOwnCommitId(payload)) this.follower.catchUp().catch(() => undefined);
    });
    await this.client.connect();
  }
}
