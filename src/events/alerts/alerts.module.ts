import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { WebhooksModule } from '../webhooks/webhooks.module.js';
import { AlertsService } from './alerts.service.js';
import { CapabilityStatesRepository } from './capability-states.repository.js';

@Module({
  imports: [RegistryModule, WebhooksModule],
  providers: [AlertsService, CapabilityStatesRepository],
})
export class AlertsModule {}
