import { Injectable } from '@nestjs/common';
import type { LeaseRecord } from '../../domain/agents/agent.js';
import { Batcher } from '../../common/batcher.js';
import { CLOCK_SECONDS } from '../../platform/cluster/clock.js';
import { Database } from '../../platform/database/database.js';
import type { Statement } from '../../platform/database/sql.js';

const MAX_RENEWALS_PER_BATCH = 2000;
const MAX_QUEUED_RENEWALS = 100_000;
/** Renewals are not latency-sensitive, and one commit costs as much as dozens of row updates. */
const BATCH_DELAY_MS = 30;
const MAX_EXPIRED_PER_SWEEP = 5000;

export interface Renewal extends Pick<LeaseRecord, 'instanceId' | 'report'> {
  id: string;
  ttl: number;
  renewedAt: string;
}

export interface ExpiredLease {
  id: string;
  agentId: string;
  renewedAt: string;
}

/** Setting `renewedSeconds` here avoids a trigger call for each row. */
const RENEW: Statement = {
  name: 'renew-leases',
  text: `
    UPDATE leases SET "renewedAt" = now(), "renewedSeconds" = ${CLOCK_SECONDS}
    WHERE id = ANY ($1) AND ttl IS NOT NULL AND NOT lapsed
    RETURNING id, "instanceId", ttl, "renewedAt", report`,
};

/**
 * The first gap in the registry clock after a renewal restarts the lease's `ttl`. Later gaps only
 * pause it, or frequent restarts would prevent expiry. No lease expires during a gap.
 */
const MARK_EXPIRED: Statement = {
  name: 'mark-lapsed-leases',
  text: `
    WITH reading AS MATERIALIZED (
      SELECT (SELECT seconds FROM clock_reading WHERE "isRunning") AS seconds,
        ARRAY(SELECT seconds FROM clock_gaps ORDER BY seconds) AS gaps
    ), due AS (
      SELECT id FROM leases
      WHERE lapsed OR (
        "renewedSeconds" + ttl < (SELECT seconds FROM reading)
        AND coalesce((SELECT gaps FROM reading)[width_bucket("renewedSeconds", (SELECT gaps FROM reading)) + 1] + ttl < (SELECT seconds FROM reading), true)
      )
      LIMIT ${MAX_EXPIRED_PER_SWEEP} FOR UPDATE SKIP LOCKED
    )
    UPDATE leases SET lapsed = true WHERE id = ANY (ARRAY(SELECT id FROM due))
    RETURNING id, "agentId", "renewedAt"`,
};

const NEXT_EXPIRY: Statement = {
  name: 'next-lease-expiry',
  text: `SELECT min("renewedSeconds" + ttl) - ${CLOCK_SECONDS} AS seconds FROM leases`,
};

/** Lease renewal and expiry, measured by the registry clock. Renewals bypass the change log. */
@Injectable()
export class LeasesRepository {
  private readonly renewals = new Batcher<string, Renewal | undefined>(
    async (ids) => {
      const rows = await this.database.query<Renewal>(RENEW, [ids]);
      const renewed = new Map(rows.map((row) => [row.id, row]));
      return ids.map((id) => renewed.get(id));
    },
    {
      maxBatchWeight: MAX_RENEWALS_PER_BATCH,
      maxQueueSize: MAX_QUEUED_RENEWALS,
      lingerMs: BATCH_DELAY_MS,
    },
  );

  constructor(private readonly database: Database) {}

  /** Returns `undefined` if the lease does not exist or is marked as expired. */
  renew(id: string): Promise<Renewal | undefined> {
    return this.renewals.add(id);
  }

  /** Marks expired leases, which prevents their renewal, and returns the marked leases to remove. */
  markExpired(): Promise<ExpiredLease[]> {
    const { maintenance } = this.database;
    if (!maintenance) return this.database.query<ExpiredLease>(MARK_EXPIRED);
    return maintenance.runExclusively(async () => {
      // The empty id matches no lease. It is a barrier: renewals delayed by a maintenance step run first.
      await this.renew('');
      return this.database.query<ExpiredLease>(MARK_EXPIRED);
    });
  }

  /** Assumes no renewal. Negative while a clock gap defers the expiry of an overdue lease. */
  async getSecondsToNextExpiry(): Promise<number> {
    const [next] = await this.database.query<{ seconds: number | null }>(NEXT_EXPIRY);
    return next?.seconds ?? Infinity;
  }
}
