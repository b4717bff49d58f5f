import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import pTimeout from 'p-timeout';
import { SingleFlight } from '../../common/single-flight.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import type { Change } from '../../platform/change-log/change.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { scheduleResources } from '../../platform/cluster/resource-schedule.js';
import { AuditRepository } from '../audit/audit.repository.js';
import { findOwnedSeqs } from './change-owners.js';
import { DeliveriesRepository, type DeliveryProgress } from './deliveries.repository.js';
import { WebhookClient, type DeliveryResult } from './webhook-client.js';
import { getRetryDelaySeconds, isSubscribed, type Webhook } from './webhook.js';
import { WebhooksService } from './webhooks.service.js';

const CHECK_INTERVAL_MS = 250;
const CLEAN_UP_INTERVAL_MS = 10_000;
const CLAIM_RENEWAL_INTERVAL_MS = 5000;

/**
 * Delivers changes to each webhook sequentially, in log order, and retries each until it succeeds.
 */
@Injectable()
export class WebhookSender implements BeforeApplicationShutdown {
  /** A webhook that moves away and back, or is recreated, must not be sent twice at once. */
  private readonly sends = new SingleFlight<void>();
  /** Avoids a database query while the log has not advanced. */
  private readonly reachedSeq = new WeakMap<Webhook, number>();

  constructor(
    private readonly webhooks: WebhooksService,
    private readonly deliveries: DeliveriesRepository,
    private readonly client: WebhookClient,
    private readonly audit: AuditRepository,
    private readonly follower: LogFollower,
    replicas: Replicas,
    private readonly scheduler: Scheduler,
  ) {
    scheduleResources(
      webhooks.store,
      {
        getIntervalMs: ({ isDisabled }) => (isDisabled ? undefined : CHECK_INTERVAL_MS),
        run: (webhook) => this.sends.run(webhook.id, () => this.sendBacklog(webhook)),
      },
      replicas,
      scheduler,
    );
    replicas.repeatOnOne('delete orphaned webhook deliveries', CLEAN_UP_INTERVAL_MS, () =>
      deliveries.deleteOrphans(),
    );
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.sends.waitForAll();
  }

  private async sendBacklog(webhook: Webhook): Promise<void> {
    if ((this.reachedSeq.get(webhook) ?? 0) >= this.follower.position.seq) return;
    const progress = await this.deliveries.claimWebhook(webhook);
    if (!progress) return;
    let { failures } = progress;

    for await (const { change, shouldDeliver } of this.readBacklog(webhook, progress)) {
      if (this.scheduler.signal.aborted || this.webhooks.store.getState(webhook.id) !== webhook)
        break;
      const result = shouldDeliver ? await this.deliverChange(webhook, change) : {};
      if (!result) break;
      if (result.error) return this.recordFailure(webhook, result, failures + 1);
      if (!(await this.deliveries.advancePosition(webhook, change.seq, shouldDeliver))) return;
      failures = 0;
      this.reachedSeq.set(webhook, change.seq);
    }
    await this.deliveries.releaseClaim(webhook);
  }

  /**
   * Yields the changes that `webhook` subscribes to, and the last change of each batch, so that its
   * position always advances.
   */
  private async *readBacklog(
    webhook: Webhook,
    { seq, completeFrom }: DeliveryProgress,
  ): AsyncGenerator<{ change: Change; shouldDeliver: boolean }> {
    let afterSeq = seq;
    this.reachedSeq.set(webhook, afterSeq);
    if (afterSeq < completeFrom - 1) {
      afterSeq = completeFrom - 1;
      yield { change: createGapChange(afterSeq), shouldDeliver: true };
    }
    for (;;) {
      const changes = await this.deliveries.readChangesAfter(afterSeq);
      if (changes.length === 0) return;
      const { owners = [] } = webhook;
      const needsOwners =
        owners.length > 0 && changes.some((change) => isSubscribed(webhook, change));
      const ownedSeqs = needsOwners ? await findOwnedSeqs(this.audit, owners, changes) : undefined;
      for (const change of changes) {
        const shouldDeliver = isSubscribed(webhook, change) && (ownedSeqs?.has(change.seq) ?? true);
        if (shouldDeliver || change === changes.at(-1)) yield { change, shouldDeliver };
        afterSeq = change.seq;
      }
    }
  }

  /** Renews the claim while the receiver is slow. Returns undefined if it is lost, or at shutdown. */
  private async deliverChange(
    webhook: Webhook,
    change: Change,
  ): Promise<DeliveryResult | undefined> {
    const attempt = this.client.postChange(webhook, change);
    for (;;) {
      const result = await pTimeout(attempt, {
        milliseconds: CLAIM_RENEWAL_INTERVAL_MS,
        message: false,
      });
      if (result) return result;
      if (this.scheduler.signal.aborted || !(await this.deliveries.claimWebhook(webhook)))
        return undefined;
    }
  }

  private async recordFailure(
    webhook: Webhook,
    { error, retryAfterSeconds, isGone }: DeliveryResult,
    failureCount: number,
  ): Promise<void> {
    const delaySeconds = getRetryDelaySeconds(failureCount, retryAfterSeconds);
    await this.deliveries.releaseClaim(webhook, error, delaySeconds);
    if (isGone) await this.webhooks.disable(webhook);
  }
}

/** A synthetic change that reports that the changes up to `seq` were pruned before delivery. */
function createGapChange(seq: number): Change {
  return {
    seq,
    stamp: 'gap',
    at: new Date().toISOString(),
    actor: null,
    action: 'log.gap',
    kind: 'log',
    subject: '',
    edits: [],
  };
}
