import { Module, type DynamicModule } from '@nestjs/common';

import { A2aModule } from './protocols/a2a/a2a.module.js';
import { AlertsModule } from './events/alerts/alerts.module.js';
import { ArdModule } from './protocols/ard/ard.module.js';
import { AuditModule } from './events/audit/audit.module.js';
import { AuthModule } from './auth/auth.module.js';
import { BackupModule } from './operations/backup/backup.module.js';
import { Settings } from './platform/config/settings.js';
import { DashboardModule } from './operations/dashboard/dashboard.module.js';
import { DatabaseModule } from './platform/database.module.js';
import { DetailModule } from './search/detail/detail.module.js';
import { CapabilitySearchModule } from './search/capability/capability-search.module.js';
import { DnsModule } from './dns/dns.module.js';
import { EventsModule } from './events/stream/events.module.js';
import { FeedsModule } from './protocols/feeds/feeds.module.js';
import { SourcesModule } from './ingestion/sources/sources.module.js';
import { HealthModule } from './health/health.module.js';
import { McpModule } from './protocols/mcp/mcp.module.js';
import { MetricsModule } from './operations/metrics/metrics.module.js';
import { CredentialsModule } from './auth/credentials/credentials.module.js';
import { IngestionModule } from './ingestion/ingestion.module.js';
import { StatusModule } from './operations/status/status.module.js';
import { LOGGER, type Logger } from './platform/telemetry/logger.js';
import { WebhooksModule } from './events/webhooks/webhooks.module.js';

@Module({
  imports: [
    DatabaseModule,
    AuthModule,
    CredentialsModule,
    IngestionModule,
    HealthModule,
    SourcesModule,
    CapabilitySearchModule,
    DetailModule,
    EventsModule,
    AuditModule,
    WebhooksModule,
    AlertsModule,
    FeedsModule,
    ArdModule,
    McpModule,
    A2aModule,
    DnsModule,
    StatusModule,
    MetricsModule,
    BackupModule,
    DashboardModule,
  ],
})
export class AppModule {
  static with(settings: Settings, logger: Logger): DynamicModule {
    return {
      module: AppModule,
      global: true,
      providers: [
        { provide: Settings, useValue: settings },
        { provide: LOGGER, useValue: logger },
      ],
      exports: [Settings, LOGGER],
    };
  }
}
