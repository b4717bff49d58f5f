// Rules that compare an agent's stored state with `plans`, those of the Services with its key.
import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../../common/text.js';
import type { AgentState, LeaseRecord, Timestamp } from '../../domain/agents/agent.js';
import { endLeases } from '../../domain/agents/deregister.js';
import { findLease, getInstanceLeases } from '../../domain/agents/lease-index.js';
import { getAgentId } from '../../domain/agents/namespace.js';
import { getHostAndPort, toEndpointUrl } from '../../domain/cards/urls.js';
import { isDiscoveredLease } from './lease-id.js';
import type { ServicePlan, Target } from './service-plan.js';

/** Throws unless `target.owner` owns the agent or, for a new agent, has its oldest Service. */
export function assertOwnership(
  state: AgentState | undefined,
  { agentKey, owner }: Target,
  plans: ServicePlan[],
): void {
  const [oldest] = plans.toSorted(
    (a, b) => a.createdAtMs - b.createdAtMs || compareText(a.serviceKey, b.serviceKey),
  );
  const currentOwner = state?.agent.owner ?? oldest?.owner ?? owner;
  if (currentOwner === owner) return;
  throw new Error(
    `The id "${getAgentId(agentKey)}" belongs to the owner "${currentOwner}". Set "rollcall/id" to another.`,
  );
}

/** An instance has one permanent lease, and discovery would never remove one that it did not add. */
export function assertNoOtherPermanentLease(
  state: AgentState | undefined,
  instanceId: string,
  { leaseId }: Target,
): void {
  const leases = state ? getInstanceLeases(state, instanceId) : [];
  if (!leases.some(({ id, ttl }) => ttl === null && id !== leaseId)) return;
  throw new Error(
    `Instance "${instanceId}" already has a permanent registration. Remove it to let discovery manage the instance.`,
  );
}

export function isRegistered(state: AgentState | undefined, target: Target): boolean {
  const lease = state && findLease(state, target.leaseId);
  return lease !== undefined && isDeepStrictEqual(lease.capabilities ?? [], target.capabilities);
}

/** Ends the discovered leases that no plan of the owner has. Other registrations' leases remain. */
export function endStaleLeases(
  state: AgentState,
  plans: ServicePlan[],
  now: Timestamp,
): AgentState {
  const ownPlans = listOwnPlans(state, plans);
  const targets = indexTargets(ownPlans);
  const retainedHosts = new Set(ownPlans.flatMap((plan) => plan.retainedHosts));
  const isRetained = ({ cardUrl }: LeaseRecord): boolean =>
    cardUrl !== null && retainedHosts.has(getHostAndPort(toEndpointUrl(cardUrl)).host);
  return endLeases(
    state,
    (lease) => isDiscoveredLease(lease) && !targets.has(lease.id) && !isRetained(lease),
    { reason: 'instance_removed', at: now, lastSeenAt: now },
  );
}

/** By lease id. If two Services select the same pod, the one whose key is last applies. */
export function indexTargets(plans: ServicePlan[]): Map<string, Target> {
  const targets = plans
    .toSorted((a, b) => compareText(a.serviceKey, b.serviceKey))
    .flatMap((plan) => plan.targets);
  return new Map(targets.map((target) => [target.leaseId, target]));
}

export function listOwnPlans({ agent }: AgentState, plans: ServicePlan[]): ServicePlan[] {
  return plans.filter(({ owner }) => owner === agent.owner);
}
