import { Injectable } from '@nestjs/common';
import { CLOCK_SECONDS } from '../../platform/cluster/clock.js';
import { Database } from '../../platform/database/database.js';
import type { Delivery } from '../../platform/database/generated/client.js';
import type { Change } from '../../platform/change-log/change.js';
import { readRetainedAfter } from '../../platform/change-log/read.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import type { Statement } from '../../platform/database/sql.js';
import type { Webhook } from './webhook.js';

const CHANGES_PER_READ = 200;
/** The sender renews its claim during a slow delivery, so that no other replica repeats it. */
const CLAIM_EXPIRY = `now() + interval '15 seconds'`;

export interface DeliveryProgress {
  seq: number;
  failures: number;
  /** The log contains every change from this `seq` onward. */
  completeFrom: number;
}

/** A claim expires by the registry clock. A backoff also ends by the wall clock, which counts downtime. */
const CLAIM_WEBHOOK: Statement = {
  name: 'claim-webhook',
  text: `
    INSERT INTO deliveries AS existing ("webhookId", "startSeq", seq, "claimedBy", "nextAttemptAt") VALUES ($1, $2, $2, $3, ${CLAIM_EXPIRY})
    ON CONFLICT ("webhookId") DO UPDATE SET "claimedBy" = $3, "nextAttemptAt" = ${CLAIM_EXPIRY}
    WHERE existing."startSeq" = $2 AND (
      existing."claimedBy" = $3 OR existing."nextAttemptSeconds" <= ${CLOCK_SECONDS}
      OR (existing."claimedBy" IS NULL AND existing."nextAttemptAt" <= now())
    )
    RETURNING seq, failures, (SELECT "completeFrom" FROM log_head)`,
};

const ADVANCE_WEBHOOK: Statement = {
  name: 'advance-webhook',
  text: `
    UPDATE deliveries SET seq = $4, failures = 0, "lastError" = NULL, "nextAttemptAt" = ${CLAIM_EXPIRY},
      "deliveredAt" = CASE WHEN $5 THEN now() ELSE "deliveredAt" END
    WHERE ("webhookId", "startSeq", "claimedBy") = ($1, $2, $3) RETURNING seq`,
};

const RELEASE_WEBHOOK: Statement = {
  name: 'release-webhook',
  text: `
    UPDATE deliveries SET "claimedBy" = NULL, "nextAttemptAt" = now() + $5 * interval '1 second',
      "lastError" = coalesce($4, "lastError"), failures = failures + ($4 IS NOT NULL)::int
    WHERE ("webhookId", "startSeq", "claimedBy") = ($1, $2, $3)`,
};

/** Stores each webhook's log position, and the replica that has claimed it. */
@Injectable()
export class DeliveriesRepository {
  constructor(
    private readonly database: Database,
    private readonly replicas: Replicas,
  ) {}

  /** Returns undefined if another replica has claimed `webhook` or its next attempt is not due. */
  async claimWebhook(webhook: Webhook): Promise<DeliveryProgress | undefined> {
    return (
      await this.database.query<DeliveryProgress>(CLAIM_WEBHOOK, this.getClaimParameters(webhook))
    )[0];
  }

  readChangesAfter(seq: number): Promise<Change[]> {
    return readRetainedAfter(this.database, seq, CHANGES_PER_READ);
  }

  /** Also extends the claim. Returns false if this replica no longer has the claim. */
  async advancePosition(webhook: Webhook, seq: number, wasDelivered: boolean): Promise<boolean> {
    return (
      (
        await this.database.query(ADVANCE_WEBHOOK, [
          ...this.getClaimParameters(webhook),
          seq,
          wasDelivered,
        ])
      ).length > 0
    );
  }

  async releaseClaim(webhook: Webhook, error?: string, retryAfterSeconds = 0): Promise<void> {
    await this.database.query(RELEASE_WEBHOOK, [
      ...this.getClaimParameters(webhook),
      error,
      retryAfterSeconds,
    ]);
  }

  async retryNow(webhookId: string): Promise<void> {
    await this.database.query(
      {
        text: 'UPDATE deliveries SET "nextAttemptAt" = now() WHERE "webhookId" = $1 AND "claimedBy" IS NULL',
      },
      [webhookId],
    );
  }

  /**
   * Deletes the rows of deleted webhooks, which would block log pruning and any new webhook with
   * the same id.
   */
  async deleteOrphans(): Promise<void> {
    await this.database.query({
      text: `
        DELETE FROM deliveries WHERE NOT EXISTS (
          SELECT FROM resources WHERE kind = 'webhook' AND id = "webhookId" AND (document->>'startSeq')::bigint = "startSeq"
        )`,
    });
  }

  listDeliveries(): Promise<Delivery[]> {
    return this.database.orm(({ delivery }) => delivery.findMany());
  }

  private getClaimParameters({ id, startSeq }: Webhook): unknown[] {
    return [id, startSeq, this.replicas.id];
  }
}
