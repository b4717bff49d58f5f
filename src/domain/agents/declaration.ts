import { isDeepStrictEqual } from 'node:util';
import { Problem, type Warning } from '../../common/problem.js';
import {
  getNewestLease,
  type AgentState,
  type Deprecation,
  type LeaseRecord,
  type Timestamp,
  type TrafficSplit,
} from './agent.js';
import { endLeases } from './deregister.js';
import { patchAgent, patchInstances, removeInstance } from './manage.js';
import { getAgentId } from './namespace.js';
import type { Viewer } from './access.js';
import { getInstanceLeases } from './lease-index.js';
import { DEFAULT_VISIBILITY, type AccessRequest } from './visibility.js';

/** Makes a registration the complete desired state: an omitted option is reset to its default. */
export interface Declaration {
  /** If omitted, an existing agent keeps its owner. */
  owner?: string;
  trafficSplit?: TrafficSplit | null;
  deprecation?: Deprecation | null;
}

interface DeclaredInstance {
  registrant: Viewer;
  instanceId: string;
  declaration: Declaration;
  access: AccessRequest;
}

/** Sets what a registration alone preserves. `after` is `before` with the registration applied. */
export function applyDeclaration(
  before: AgentState | undefined,
  after: AgentState,
  { registrant, instanceId, declaration, access }: DeclaredInstance,
  now: Timestamp,
): AgentState {
  if (!access.visibility && before?.agent.visibility === 'restricted') {
    const detail = `"${getAgentId(after.agent.id)}" is restricted, and the item has no "visibility". Set "visibility" and "scopes" to keep the restriction, or "visibility": "${DEFAULT_VISIBILITY}" to remove it.`;
    throw new Problem('invalid_request', detail, { field: 'visibility' });
  }
  const { visibility = DEFAULT_VISIBILITY, scopes = [] } = access;
  const { trafficSplit = null, deprecation = null } = declaration;
  const patch = { visibility, scopes, trafficSplit, deprecation };
  const state = keepLeaseOrder(before, patchAgent(after, registrant, patch, now), instanceId);
  const hasOverride = state.agent.overrides.some(
    (override) =>
      override.instanceId === instanceId && (override.priority ?? override.weight) !== undefined,
  );
  return hasOverride
    ? patchInstances(state, [instanceId], { priority: null, weight: null }, now)
    : state;
}

/** An unchanged permanent lease does not overtake the newer lease of a running process. */
function keepLeaseOrder(
  before: AgentState | undefined,
  after: AgentState,
  instanceId: string,
): AgentState {
  const [stored, lease] = [before, after].map((state) => findPermanentLease(state, instanceId));
  if (!stored || !lease || !isDeepStrictEqual(stored, { ...lease, ordinal: stored.ordinal }))
    return after;
  return { ...after, leases: after.leases.with(after.leases.indexOf(lease), stored) };
}

export function findPermanentLease(
  state: AgentState | undefined,
  instanceId: string,
): LeaseRecord | undefined {
  return state?.leases.find((lease) => lease.instanceId === instanceId && lease.ttl === null);
}

/** The instance remains if a running process also has a lease on it. */
export function removePermanentLease(
  state: AgentState,
  leaseId: string,
  now: Timestamp,
): AgentState {
  const lease = state.leases.find(({ id, ttl }) => id === leaseId && ttl === null);
  if (!lease) return state;
  if (getInstanceLeases(state, lease.instanceId).length === 1)
    return removeInstance(state, lease.instanceId, now);
  const deregistration = { reason: 'instance_removed', at: now, lastSeenAt: now } as const;
  return endLeases(state, (other) => other === lease, deregistration);
}

export function getSupersededCardWarnings(state: AgentState, lease: LeaseRecord): Warning[] {
  const newest = getNewestLease(getInstanceLeases(state, lease.instanceId));
  if (newest.cardDigest === lease.cardDigest) return [];
  const message = 'A running process has registered another card for this endpoint.';
  return [{ code: 'card_superseded', path: 'card', message }];
}

/** The names of the item members whose stored values differ between `before` and `after`. */
export function listChangedMembers(
  before: AgentState,
  after: AgentState,
  instanceId: string,
): string[] {
  if (!findPermanentLease(before, instanceId)) return ['endpoint'];
  const [stored, desired] = [toMembers(before, instanceId), toMembers(after, instanceId)];
  return Object.keys(desired).filter(
    (name) => !isDeepStrictEqual(stored[name] ?? null, desired[name] ?? null),
  );
}

function toMembers(state: AgentState, instanceId: string): Record<string, unknown> {
  const { owner, visibility, scopes, trafficSplit, deprecation, overrides } = state.agent;
  const instance = state.instances.find(({ id }) => id === instanceId);
  const override = overrides.find((candidate) => candidate.instanceId === instanceId);
  const lease = findPermanentLease(state, instanceId);
  return {
    card: lease?.cardDigest,
    cardUrl: lease?.cardUrl,
    endpoint: lease?.isPinned,
    capabilities: lease?.capabilities,
    probe: instance?.probe,
    probeInterval: instance?.probeInterval,
    servedName: instance?.servedName,
    labels: instance?.labels,
    priority: [instance?.priority, override?.priority],
    weight: [instance?.weight, override?.weight],
    owner,
    // Compared with `owner`, so that an item that changes the owner reports only `owner`.
    chosenBy: instance?.chosenBy === owner,
    visibility,
    scopes,
    trafficSplit,
    deprecation,
  };
}
