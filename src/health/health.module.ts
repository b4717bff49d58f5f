import { Module } from '@nestjs/common';
import { RegistryModule } from '../registry/registry.module.js';
import { OutboundModule } from '../platform/outbound/outbound.module.js';
import { CardChecker } from './card-checker.js';
import { HealthController } from './health.controller.js';
import { HealthService } from './health.service.js';
import { ProbeHistory } from './probe-history.js';
import { Prober } from './prober.js';
import { ProbeRunner } from './probe-runner.js';
import { RecentHealthController } from './recent-health.controller.js';
import { StatusWriter } from './status-writer.js';

@Module({
  imports: [RegistryModule, OutboundModule],
  controllers: [HealthController, RecentHealthController],
  providers: [CardChecker, ProbeRunner, ProbeHistory, StatusWriter, HealthService, Prober],
  exports: [HealthService, Prober, StatusWriter],
})
export class HealthModule {}
