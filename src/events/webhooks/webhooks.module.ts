import { Module } from '@nestjs/common';
import { OutboundModule } from '../../platform/outbound/outbound.module.js';
import { AuditModule } from '../audit/audit.module.js';
import { DeliveriesRepository } from './deliveries.repository.js';
import { WebhookClient } from './webhook-client.js';
import { WebhookSender } from './webhook-sender.js';
import { WebhooksController } from './webhooks.controller.js';
import { WebhooksService } from './webhooks.service.js';

@Module({
  imports: [OutboundModule, AuditModule],
  controllers: [WebhooksController],
  providers: [WebhooksService, DeliveriesRepository, WebhookClient, WebhookSender],
  exports: [WebhooksService],
})
export class WebhooksModule {}
