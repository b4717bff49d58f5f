import { Global, Module, type OnApplicationShutdown } from '@nestjs/common';
import { Settings } from './config/settings.js';
import { LOGGER, type Logger } from './telemetry/logger.js';
import { Clock } from './scheduler/clock.js';
import { Scheduler } from './scheduler/scheduler.js';
import { Database } from './database/database.js';
import { LogFollower } from './change-log/log-follower.js';
import { LogListener } from './change-log/log-listener.js';
import { pruneChanges } from './change-log/retention.repository.js';
import { LogWriter } from './change-log/log-writer.js';
import { ResourceStores } from './change-log/resource-store.js';
import { Replicas } from './cluster/replicas.js';

const MAX_PRUNE_INTERVAL_MS = 60_000;
const SERVER_CHECK_INTERVAL_MS = 500;

@Global()
@Module({
  providers: [
    {
      provide: Database,
      useFactory: (settings: Settings, logger: Logger) => Database.open(settings, logger),
      inject: [Settings, LOGGER],
    },
    Clock,
    Scheduler,
    LogFollower,
    LogWriter,
    LogListener,
    Replicas,
    ResourceStores,
  ],
  exports: [Database, Scheduler, LogFollower, LogWriter, Replicas, ResourceStores],
})
export class DatabaseModule implements OnApplicationShutdown {
  constructor(
    private readonly database: Database,
    private readonly writer: LogWriter,
    private readonly listener: LogListener,
    private readonly replicas: Replicas,
    scheduler: Scheduler,
    settings: Settings,
  ) {
    database.maintenance?.schedule(scheduler);
    if (!database.embedded)
      scheduler.repeat('find the primary', SERVER_CHECK_INTERVAL_MS, () => database.checkServer());
    const intervalMs = Math.min(MAX_PRUNE_INTERVAL_MS, settings.logRetentionSeconds * 500);
    replicas.repeatOnOne('prune the log', intervalMs, () =>
      pruneChanges(database, settings, scheduler.signal),
    );
  }

  async onApplicationShutdown(): Promise<void> {
    await this.writer.waitUntilIdle();
    await this.replicas.deregister();
    this.listener.close();
    await this.database.close();
  }
}
