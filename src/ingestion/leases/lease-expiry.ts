import { Injectable } from '@nestjs/common';
import type { LeaseRecord } from '../../domain/agents/agent.js';
import { removeLeases } from '../../domain/agents/deregister.js';
import { findLease } from '../../domain/agents/lease-index.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { LeasesRepository, type ExpiredLease } from './leases.repository.js';

const SWEEP_INTERVAL_MS = 500;
/** Bounds the delay if the `leases` table is modified without a change log entry. */
const MAX_SWEEP_DELAY_SECONDS = 10;

/**
 * Removes expired leases. A sweep is a full table scan, since an index would slow every renewal.
 * So the next sweep is scheduled for the earliest expiry, which only a new lease can make earlier.
 */
@Injectable()
export class LeaseExpiry {
  /** A `performance.now()` timestamp. */
  private dueAt = 0;

  constructor(
    private readonly writer: AgentWriter,
    private readonly leases: LeasesRepository,
    registry: AgentRegistry,
    scheduler: Scheduler,
  ) {
    registry.on('load', () => this.scheduleSweep(0));
    registry.on('change', ({ change }) => {
      for (const { table, after } of change.edits)
        if (table === 'leases') this.scheduleSweep((after as LeaseRecord | null)?.ttl ?? Infinity);
    });
    scheduler.repeat('expire leases', SWEEP_INTERVAL_MS, () => this.sweepIfDue());
  }

  private scheduleSweep(seconds: number): void {
    this.dueAt = Math.min(this.dueAt, performance.now() + seconds * 1000);
  }

  private async sweepIfDue(): Promise<void> {
    if (performance.now() < this.dueAt) return;
    this.dueAt = Infinity;
    let delaySeconds = 0;
    try {
      const expired = await this.leases.markExpired();
      if (expired.length > 0) await this.removeExpired(expired);
      else delaySeconds = await this.leases.getSecondsToNextExpiry();
    } finally {
      this.scheduleSweep(Math.min(delaySeconds, MAX_SWEEP_DELAY_SECONDS));
    }
  }

  private async removeExpired(leases: ExpiredLease[]): Promise<void> {
    const leasesByAgent = Map.groupBy(leases, ({ agentId }) => agentId);
    const removals = [...leasesByAgent].map(([agentId, expired]) => {
      const lastSeenAt = expired
        .map(({ renewedAt }) => renewedAt)
        .reduce((a, b) => (a > b ? a : b));
      return this.writer.updateAsSystem(agentId, 'lease.expired', (state, at) =>
        removeLeases(
          state,
          expired.flatMap(({ id }) => findLease(state, id) ?? []),
          { reason: 'lease_expired', at, lastSeenAt },
        ),
      );
    });
    await Promise.all(removals);
  }
}
