import { Module } from '@nestjs/common';
import { AuthModule } from '../../auth/auth.module.js';
import { RegistryModule } from '../../registry/registry.module.js';
import { DnsModule } from '../../dns/dns.module.js';
import { EventsModule } from '../../events/stream/events.module.js';
import { HealthModule } from '../../health/health.module.js';
import { WebhooksModule } from '../../events/webhooks/webhooks.module.js';
import { RegistryMetrics } from './registry.metrics.js';
import { MetricsController } from './metrics.controller.js';
import { Metrics } from './metrics.js';
import { ReplicaMetrics } from './replica.metrics.js';
import { TrafficMetrics } from './traffic.metrics.js';
import { WebhookMetrics } from './webhook.metrics.js';

@Module({
  imports: [AuthModule, RegistryModule, DnsModule, EventsModule, HealthModule, WebhooksModule],
  controllers: [MetricsController],
  providers: [Metrics, RegistryMetrics, ReplicaMetrics, TrafficMetrics, WebhookMetrics],
})
export class MetricsModule {}
