import { Injectable } from '@nestjs/common';
import { canManage } from '../../domain/agents/access.js';
import type { AgentState } from '../../domain/agents/agent.js';
import { removeLeases } from '../../domain/agents/deregister.js';
import { applyHealthReport } from '../../domain/agents/health.js';
import { getDiscoveryWarnings } from '../../domain/agents/warnings.js';
import type { Caller } from '../../auth/caller.js';
import { RateLimiter } from '../../auth/rate-limiter.js';
import { Problem } from '../../common/problem.js';
import { StatusWriter } from '../../health/status-writer.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { LeasesRepository, type Renewal } from './leases.repository.js';
import type { RenewalBody } from './leases.schemas.js';
import type { Lease, Renewed } from '../registration/registration.schemas.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import { findLease } from '../../domain/agents/lease-index.js';

export function toLease(id: string, ttl: number, renewedAt: string): Lease {
  return { id, ttl, expiresAt: new Date(Date.parse(renewedAt) + ttl * 1000).toISOString() };
}

@Injectable()
export class LeasesService {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly leases: LeasesRepository,
    private readonly follower: LogFollower,
    private readonly limiter: RateLimiter,
    private readonly statusWriter: StatusWriter,
  ) {}

  async renew(caller: Caller, id: string, { health, message }: RenewalBody): Promise<Renewed> {
    const state = await this.authoriseLease(caller, id);
    const { agent } = state;
    const renewal = await this.leases.renew(id);
    if (!renewal) throw createLeaseNotFoundError();
    const failure = health === 'unhealthy' ? (message ?? '') : undefined;
    // `renewal.report` comes from the database, so it includes a report that another replica stored.
    if (health && failure !== renewal.report?.message)
      await this.storeReport(caller, agent.id, renewal, failure);
    const lease = findLease(state, id);
    const warnings = lease ? [...getDiscoveryWarnings(agent, lease)] : [];
    return {
      ...toLease(id, renewal.ttl, renewal.renewedAt),
      ...(warnings.length > 0 && { warnings }),
    };
  }

  async release(caller: Caller, id: string): Promise<void> {
    const { agent } = await this.authoriseLease(caller, id);
    await this.writer.updateAsCaller(caller, agent.id, 'lease.released', (state, now) => {
      const lease = findLease(state, id);
      if (!lease) throw createLeaseNotFoundError();
      return removeLeases(state, [lease], { reason: 'lease_released', at: now, lastSeenAt: now });
    });
  }

  /** A changed report is a logged change, so unlike a renewal it counts against the rate limit. */
  private async storeReport(
    caller: Caller,
    agentId: string,
    { id, instanceId }: Renewal,
    failure: string | undefined,
  ): Promise<void> {
    this.limiter.chargeRequest(caller.id);
    await this.follower.catchUp();
    const commitReport = (message: string | undefined, actor?: Caller): Promise<void> =>
      this.statusWriter.update(
        agentId,
        instanceId,
        (state, now) => applyHealthReport(state, id, message, now),
        actor,
      );
    try {
      await commitReport(failure, caller);
    } catch (error) {
      if (!(error instanceof Problem && error.code === 'limit_reached')) throw error;
      // A memory limit may drop the message, but must not keep a failing instance in discovery.
      await commitReport(failure && '');
    }
  }

  /** Returns the lease's agent. A rejected request counts against the rate limit. */
  private async authoriseLease(caller: Caller, id: string): Promise<AgentState> {
    const view = await this.follower.find(() => this.registry.findByLease(id));
    if (view && canManage(caller, view.agent)) return view.state;
    this.limiter.chargeRequest(caller.id);
    throw view && getNamespace(view.agent.id) === caller.namespace
      ? new Problem('not_owner', "Only the agent's owner or an admin may use its lease.")
      : createLeaseNotFoundError();
  }
}

function createLeaseNotFoundError(): Problem {
  return new Problem('lease_not_found', 'The lease has expired or been released. Register again.');
}
