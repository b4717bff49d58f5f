import { deduplicate } from '../../common/collections.js';
import { removeItems } from '../../common/diff.js';
import {
  findInstance,
  getNewestLease,
  withAgent,
  type AgentState,
  type Deregistration,
  type LeaseRecord,
} from './agent.js';
import { scheduleDrainExpiry } from './drain.js';
import { reconcileHealth } from './health.js';
import { estimateReservedBytes } from './memory-estimate.js';
import { getInstanceLeases } from './lease-index.js';
import { dropUnusedCards } from './revisions.js';
import { getLeaseEndpoint } from './trust.js';

/** Ends the leases that match `shouldEnd`. It tests every lease, unlike `removeLeases`. */
export function endLeases(
  state: AgentState,
  shouldEnd: (lease: LeaseRecord) => boolean,
  deregistration: Deregistration,
): AgentState {
  return removeLeases(state, state.leases.filter(shouldEnd), deregistration);
}

/**
 * `endedLeases` are members of `state.leases`. An instance is removed with its last lease. An agent
 * without instances remains, offline.
 */
export function removeLeases(
  state: AgentState,
  endedLeases: readonly LeaseRecord[],
  deregistration: Deregistration,
): AgentState {
  if (endedLeases.length === 0) return state;

  const leases = removeItems(state.leases, endedLeases);
  const hasLeases = (instanceId: string): boolean =>
    getInstanceLeases({ leases }, instanceId).length > 0;
  const lastLeases = endedLeases.filter(({ instanceId }) => !hasLeases(instanceId));
  const endedInstances = deduplicate(
    lastLeases.flatMap(({ instanceId }) => findInstance(state, instanceId) ?? []),
  );
  let next: AgentState = {
    ...state,
    agent:
      leases.length > 0
        ? state.agent
        : { ...state.agent, departure: { ...deregistration, ...describeLastInstance(state) } },
    instances: removeItems(state.instances, endedInstances),
    leases,
  };
  for (const { instanceId } of endedLeases) {
    if (hasLeases(instanceId)) next = reconcileHealth(next, instanceId, deregistration.at);
  }
  next = dropUnusedCards(scheduleDrainExpiry(next, lastLeases, deregistration.at));
  if (!next.agent.departure) return next;
  const reservedBytes = estimateReservedBytes(state, next);
  return withAgent(next, { departure: { ...next.agent.departure, reservedBytes } });
}

export function describeLastInstance(
  state: AgentState,
): Omit<Deregistration, 'reason' | 'at' | 'lastSeenAt'> {
  const [instance] = state.instances;
  if (!instance) return {};
  const leases = getInstanceLeases(state, instance.id);
  const lease = getNewestLease(leases);
  const lastReport = leases.find(({ report }) => report?.message)?.report?.message;
  const { url, source } = getLeaseEndpoint(lease, instance.url);
  return {
    lastUrl: url,
    lastEndpointSource: source,
    lastHealthReason: instance.reason,
    lastInstanceId: instance.id,
    ...(lastReport && { lastReport }),
    ...(lease.capabilities && { lastCapabilities: lease.capabilities }),
  };
}
