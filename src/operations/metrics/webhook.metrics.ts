import { Injectable } from '@nestjs/common';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import type { WebhookView } from '../../events/webhooks/webhooks.schemas.js';
import { WebhooksService } from '../../events/webhooks/webhooks.service.js';
import { Metrics, type Sample } from './metrics.js';

const READ_INTERVAL_MS = 2000;

/** Delivery progress is polled from the database, so that a scrape succeeds during an outage. */
@Injectable()
export class WebhookMetrics {
  constructor(metrics: Metrics, service: WebhooksService, scheduler: Scheduler) {
    let webhooks: WebhookView[] = [];
    scheduler.repeat('read webhook metrics', READ_INTERVAL_MS, async () => {
      webhooks = service.store.listAll().length > 0 ? await service.list() : [];
    });
    const createReader = (field: 'backlog' | 'failures') => (): Sample[] =>
      webhooks.map(({ name, delivery }) => [{ webhook: name }, delivery[field]]);

    metrics.registerGauge(
      'rollcall_webhook_backlog',
      'Changes that have not been processed for a webhook.',
      ['webhook'],
      createReader('backlog'),
    );
    metrics.registerGauge(
      'rollcall_webhook_consecutive_failures',
      'Failed attempts since the last delivery.',
      ['webhook'],
      createReader('failures'),
    );
  }
}
