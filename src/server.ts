import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { AppModule } from './app.module.js';
import { assertPermissionDeclared } from './auth/permission.js';
import { setOffloadQueueBytes } from './common/offload.js';
import { createListenError } from './common/operator-error.js';
import { VERSION } from './common/package.js';
import type { Settings } from './platform/config/settings.js';
import { SignInLink } from './operations/dashboard/sign-in-link.js';
import { Scheduler } from './platform/scheduler/scheduler.js';
import { LogFollower } from './platform/change-log/log-follower.js';
import { ZoneSerial } from './dns/zone/zone-serial.js';
import { createHttpAdapter } from './platform/http/http-adapter.js';
import { NoQueryGuard } from './platform/http/no-query.guard.js';
import { serveOpenApi } from './platform/http/openapi.js';
import { ProblemFilter } from './platform/http/problem.filter.js';
import { StorableUrlGuard } from './platform/http/storable-url.guard.js';
import { ValidationPipe } from './platform/http/validation.js';
import { Readiness } from './operations/status/readiness.js';
import { createLogger, type Logger } from './platform/telemetry/logger.js';

/** At shutdown, connections with in-flight requests are closed after this time. */
const SHUTDOWN_GRACE_MS = 8000;
const LISTEN_BACKLOG = 4096;
/**
 * With a large heap limit, V8 would let garbage grow to three times the registry's size before a
 * GC.
 */
const HEAP_GROWTH_FLAG = '--heap-growing-percent=50';

export interface Server {
  /** Returns a message that contains a new single-use sign-in link for the dashboard. */
  createSignInMessage(): Promise<string>;
  close(): Promise<void>;
}

/**
 * Opens the database and loads the registry before listening, so that no response is falsely empty.
 */
export async function startServer(settings: Settings): Promise<Server> {
  setFlagsFromString(HEAP_GROWTH_FLAG);
  setOffloadQueueBytes(settings.memory.offloadQueueBytes);
  const logger = createLogger(settings);
  const app = await createApp(settings, logger);
  const { host, httpPort: port } = settings;
  try {
    await app.init();
    await app.get(LogFollower).load();
    await app.get(ZoneSerial).load();
    await app.listen({ host, port, backlog: LISTEN_BACKLOG }).catch((error: unknown) => {
      throw createListenError(error, host, port, 'ROLLCALL_HTTP_PORT');
    });
  } catch (error) {
    await app.close();
    throw error;
  }
  const scheduler = app.get(Scheduler);
  scheduler.start();
  logger.info(
    {
      version: VERSION,
      url: settings.publicUrl,
      dnsPort: settings.dns.port,
      zone: settings.dns.zone,
      database: settings.databaseUrl ? 'postgres' : settings.dataDir,
    },
    'Rollcall is ready',
  );

  return {
    createSignInMessage: () => app.get(SignInLink).createMessage(),
    async close(): Promise<void> {
      // Fail /readyz first, and keep serving until proxies have stopped routing to this replica.
      app.get(Readiness).isStopping = true;
      logger.info({ delaySeconds: settings.shutdownDelaySeconds }, 'Rollcall is stopping');
      await sleep(settings.shutdownDelaySeconds * 1000);

      const forceCloseTimer = setTimeout(
        () => app.getHttpServer().closeAllConnections(),
        SHUTDOWN_GRACE_MS,
      );
      await scheduler.stop();
      await app.close();
      clearTimeout(forceCloseTimer);
      logger.info('Rollcall has stopped');
    },
  };
}

async function createApp(settings: Settings, logger: Logger): Promise<NestFastifyApplication> {
  const adapter = await createHttpAdapter(settings, logger);
  adapter.getInstance().addHook('onRoute', assertPermissionDeclared);
  const app = await NestFactory.create<NestFastifyApplication>(
    AppModule.with(settings, logger),
    adapter,
    {
      bodyParser: false,
      logger: false,
      abortOnError: false,
    },
  );
  app.useGlobalFilters(new ProblemFilter(logger));
  app.useGlobalPipes(new ValidationPipe());
  app.useGlobalGuards(new StorableUrlGuard(), new NoQueryGuard());
  serveOpenApi(app);
  return app;
}
