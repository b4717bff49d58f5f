import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import type { Delivery } from '../../platform/database/generated/client.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { ResourceStores, type ResourceStore } from '../../platform/change-log/resource-store.js';
import { DestinationCheck } from '../../platform/outbound/destination-check.js';
import { DeliveriesRepository } from './deliveries.repository.js';
import { generateSigningKey, type Webhook } from './webhook.js';
import type { CreatedWebhook, NewWebhook, WebhookPatch, WebhookView } from './webhooks.schemas.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { patchMember } from '../../auth/namespaces/resource-namespace.js';

const MAX_WEBHOOKS = 100;

@Injectable()
export class WebhooksService {
  readonly store: ResourceStore<Webhook>;

  constructor(
    private readonly follower: LogFollower,
    private readonly deliveries: DeliveriesRepository,
    private readonly destinations: DestinationCheck,
    private readonly namespaces: Namespaces,
    stores: ResourceStores,
  ) {
    this.store = stores.create('webhook', MAX_WEBHOOKS);
  }

  async list(): Promise<WebhookView[]> {
    const deliveries = await this.deliveries.listDeliveries();
    return this.store.listAll().map((webhook) => this.toView(webhook, deliveries));
  }

  async create(
    caller: Caller,
    {
      name: id,
      namespace,
      url,
      events = [],
      agents = [],
      owners = [],
      format = 'standard',
      secret = generateSigningKey(),
    }: NewWebhook,
  ): Promise<CreatedWebhook> {
    await this.namespaces.assertExists(namespace);
    await this.destinations.check(new URL(url), 'url');
    await this.follower.catchUp();
    const startSeq = this.follower.position.seq;
    const webhook = await this.store.create(caller.id, {
      id,
      ...(namespace && { namespace }),
      events,
      agents,
      owners,
      format,
      startSeq,
      secrets: { url, key: secret },
    });
    return { ...this.toView(webhook, []), secret };
  }

  /** Also cancels the backoff and enables the webhook, because the update may fix the failure. */
  async update(
    caller: Caller,
    id: string,
    { url, secret, namespace, ...filters }: WebhookPatch,
  ): Promise<WebhookView> {
    await this.namespaces.assertExists(namespace);
    if (url) await this.destinations.check(new URL(url), 'url');
    const webhook = await this.store.update(
      caller.id,
      id,
      ({ isDisabled: _isDisabled, ...stored }) => ({
        ...patchMember(stored, 'namespace', namespace),
        ...filters,
        secrets: { url: url ?? stored.secrets.url, key: secret ?? stored.secrets.key },
      }),
    );
    await this.deliveries.retryNow(id);
    return this.toView(webhook, await this.deliveries.listDeliveries());
  }

  /** Has no effect if the URL has changed since `webhook` was read. */
  async disable({ id, secrets }: Webhook): Promise<void> {
    await this.store.submitChange(null, id, 'disabled', (stored) =>
      stored?.secrets.url === secrets.url ? { ...stored, isDisabled: true } : stored,
    );
  }

  async remove(caller: Caller, id: string): Promise<void> {
    await this.store.remove(caller.id, id);
    await this.deliveries.deleteOrphans();
  }

  private toView(
    {
      id,
      namespace,
      secrets,
      events,
      agents,
      owners = [],
      format = 'standard',
      isDisabled,
      startSeq,
    }: Webhook,
    deliveries: Delivery[],
  ): WebhookView {
    const delivery = deliveries.find(({ webhookId }) => webhookId === id);
    const backlog = Math.max(this.follower.position.seq - Number(delivery?.seq ?? startSeq), 0);
    const failures = delivery?.failures ?? 0;
    const activeState = failures > 0 ? 'retrying' : backlog > 0 ? 'delivering' : 'up_to_date';
    return {
      name: id,
      namespace,
      url: secrets.url,
      events,
      agents,
      owners,
      format,
      delivery: {
        state: isDisabled ? 'disabled' : activeState,
        backlog,
        failures,
        lastError: delivery?.lastError ?? undefined,
        lastDeliveredAt: delivery?.deliveredAt?.toISOString(),
        nextAttemptAt:
          failures > 0 && !isDisabled ? delivery?.nextAttemptAt.toISOString() : undefined,
      },
    };
  }
}
