import type { Card, CardProfile } from '../cards/card.js';
import type { Endpoint } from '../cards/endpoint.js';
import { toHashedLabel } from '../cards/names.js';
import { putItem } from '../../common/diff.js';
import { Problem } from '../../common/problem.js';
import { canManage, type Viewer } from './access.js';
import {
  findInstance,
  hasOperatorChanges,
  MAX_INSTANCES_PER_AGENT,
  MAX_LEASES_PER_INSTANCE,
  getNewestLease,
  reuseIfEqual,
  updateInstance,
  withAgent,
  type AgentRecord,
  type AgentState,
  type Health,
  type InstanceRecord,
  type LeaseRecord,
  type Probe,
  type Timestamp,
  type Visibility,
} from './agent.js';
import { applyDeclaration, type Declaration } from './declaration.js';
import { endLeases } from './deregister.js';
import { resolveDrain, extendDrains } from './drain.js';
import { NOT_PROBED_YET, reconcileHealth } from './health.js';
import { addCard, dropUnusedCards, type AdmissionDecision } from './revisions.js';
import { getEndpointSource, type SourcedEndpoint } from './trust.js';
import {
  DEFAULT_VISIBILITY,
  getRequestedAccess,
  hasEqualRestriction,
  narrowAccess,
} from './visibility.js';
import { getAgentId } from './namespace.js';
import { getInstanceLeases } from './lease-index.js';

const DEFAULT_PRIORITY = 10;
const DEFAULT_WEIGHT = 1;

/** An omitted option keeps its stored value. */
export interface RegistrationOptions {
  endpoint?: string;
  /** Where the registrant says that it fetched an inline card. The registry does not check it. */
  fetchedFrom?: string;
  ttl?: number;
  probe?: Probe;
  probeInterval?: number;
  report?: { health?: Health; message?: string };
  servedName?: string;
  visibility?: Visibility;
  scopes?: string[];
  priority?: number;
  weight?: number;
  labels?: Record<string, string>;
  capabilities?: string[];
}

export interface Registration {
  registrant: Viewer & { id: string; owner: string };
  agentId: string;
  /** True if `agentId` comes from the card's name, which unrelated agents may share. */
  isIdDerived?: boolean;
  origin?: AgentRecord['origin'];
  instanceId: string;
  leaseId: string;
  card: Card;
  cardUrl: string | null;
  endpoint: Endpoint;
  options: RegistrationOptions;
  declaration?: Declaration;
}

export function deriveInstanceId(agentId: string, { url, tenant }: Endpoint): string {
  return toHashedLabel(getAgentId(agentId), `${agentId}\n${url}\n${tenant}`);
}

/** Returns the state that a registration is applied to, which already has the declared owner. */
export function getBaseState(
  stored: AgentState | undefined,
  registration: Registration,
  now: Timestamp,
): AgentState | undefined {
  const state = replaceImportedAgent(stored, registration, now);
  const owner = registration.declaration?.owner;
  return state && owner && registration.registrant.isAdmin ? withAgent(state, { owner }) : state;
}

/**
 * A local agent replaces an imported one with the same id. If the imported agent has operator
 * changes, only its owner or an admin may replace it, and the changes are preserved.
 */
function replaceImportedAgent(
  stored: AgentState | undefined,
  { registrant, origin }: Registration,
  now: Timestamp,
): AgentState | undefined {
  if (origin || !stored?.agent.origin) return stored;
  if (!hasOperatorChanges(stored.agent)) return undefined;
  const deregistration = { reason: 'instance_removed', at: now, lastSeenAt: now } as const;
  if (!canManage(registrant, stored.agent)) return stored;
  const stateWithoutLeases = endLeases(stored, () => true, deregistration);
  return withAgent(extendDrains(stateWithoutLeases, now), { origin: null });
}

/** An imported endpoint never has the source `admin`, although an admin configured the import. */
export function getRegisteredEndpoint({
  card,
  endpoint,
  registrant,
  origin,
}: Registration): SourcedEndpoint {
  return {
    url: endpoint.url,
    source: getEndpointSource(card, endpoint, registrant.isAdmin && !origin),
  };
}

/** The `capabilities` option, or if it is omitted, that of the instance's newest lease. */
export function getDeclaredNames(
  state: AgentState | undefined,
  { instanceId, options }: Registration,
): string[] | null {
  if (options.capabilities) return options.capabilities.length > 0 ? options.capabilities : null;
  const leases = state ? getInstanceLeases(state, instanceId) : [];
  return leases.length > 0 ? (getNewestLease(leases).capabilities ?? null) : null;
}

export function applyRegistration(
  before: AgentState | undefined,
  registration: Registration,
  now: Timestamp,
  decision: AdmissionDecision = {},
): AgentState {
  let state = before ? claimAgent(before, registration) : createAgentState(registration, now);
  state = addCard(state, { card: registration.card, ...decision }, now);
  state = putInstance(state, registration, now);
  state = putLease(state, registration, now);
  const { declaration, options, card } = registration;
  if (declaration) {
    const access = getRequestedAccess(options, card.profile);
    state = applyDeclaration(before, state, { ...registration, declaration, access }, now);
  }
  return dropUnusedCards(reconcileHealth(state, registration.instanceId, now));
}

function createAgentState(
  { agentId, registrant, origin, card, options }: Registration,
  now: Timestamp,
): AgentState {
  const { visibility = DEFAULT_VISIBILITY, scopes = [] } = getRequestedAccess(
    options,
    card.profile,
  );
  const agent: AgentRecord = {
    id: agentId,
    owner: registrant.owner,
    origin: origin ?? null,
    visibility,
    scopes,
    requiredScopes: [],
    revisions: [],
    held: [],
    capabilityReviews: null,
    attestations: [],
    requiresSignature: false,
    overrides: [],
    suspension: null,
    createdAt: now,
    departure: null,
    trafficSplit: null,
    deprecation: null,
  };
  return { agent, instances: [], leases: [], cards: [] };
}

function claimAgent(state: AgentState, registration: Registration): AgentState {
  const { agent } = state;
  const { registrant, card, options, isIdDerived } = registration;
  if (!canManage(registrant, agent)) {
    const detail = `The id "${getAgentId(agent.id)}" belongs to another owner. Register with another "id".`;
    throw new Problem('not_owner', detail, { field: 'id' });
  }
  const access = getRequestedAccess(options, card.profile);
  if (isIdDerived && !isSameAgent(state, registration)) {
    const isLive = state.leases.length > 0;
    if (isLive || !hasEqualRestriction(agent, access)) {
      const conflictDescription = isLive
        ? 'a live agent'
        : 'an offline agent that is visible to other callers,';
      const detail = `The card's name gives the id "${getAgentId(agent.id)}", which belongs to ${conflictDescription} with another endpoint, description and skills. Register with an "id": a new one for a separate agent, or "${getAgentId(agent.id)}" to join that agent.`;
      throw new Problem('agent_id_conflict', detail, { field: 'id' });
    }
    access.visibility ??= DEFAULT_VISIBILITY;
  }
  return withAgent(narrowAccess(state, access), { departure: null });
}

/** True if the card, instance id, card URL or last endpoint matches the stored agent. */
function isSameAgent(
  { agent, cards, leases }: AgentState,
  { card: { profile }, instanceId, cardUrl, endpoint }: Registration,
): boolean {
  return (
    cards.some((card) => isRelatedCard(card.profile, profile)) ||
    leases.some(
      (lease) => lease.instanceId === instanceId || (cardUrl && lease.cardUrl === cardUrl),
    ) ||
    agent.departure?.lastUrl === endpoint.url
  );
}

/**
 * True if `a` and `b` share a skill or have the same description. An empty description matches
 * unless both cards have skills.
 */
export function isRelatedCard(a: CardProfile, b: CardProfile): boolean {
  const haveSkills = a.skillIds.length > 0 && b.skillIds.length > 0;
  if (a.description === b.description && (a.description !== '' || !haveSkills)) return true;
  const skills = new Set([...b.skillIds, ...b.skillNames]);
  return [...a.skillIds, ...a.skillNames].some((key) => skills.has(key));
}

function putInstance(
  state: AgentState,
  { agentId, instanceId, endpoint, options, declaration }: Registration,
  now: Timestamp,
): AgentState {
  const stored = findInstance(state, instanceId);
  const inherited = declaration ? undefined : stored;
  const keepsProbeUrl = !options.probe && inherited?.probe && typeof inherited.probe === 'object';
  const instance: InstanceRecord = {
    agentId,
    id: instanceId,
    url: endpoint.url,
    tenant: endpoint.tenant,
    probe: options.probe ?? inherited?.probe ?? null,
    probeInterval: options.probeInterval ?? inherited?.probeInterval ?? null,
    chosenBy: keepsProbeUrl ? inherited.chosenBy : state.agent.owner,
    priority: options.priority ?? inherited?.priority ?? DEFAULT_PRIORITY,
    weight: options.weight ?? inherited?.weight ?? DEFAULT_WEIGHT,
    labels: options.labels ?? inherited?.labels ?? {},
    health: stored?.health ?? NOT_PROBED_YET.health,
    reason: stored?.reason ?? NOT_PROBED_YET.reason,
    since: stored?.since ?? now,
    refreshError: null,
    servedName: options.servedName ?? inherited?.servedName ?? null,
    maskedStatus: stored?.maskedStatus ?? null,
  };
  if (stored) return updateInstance(state, instanceId, () => instance);
  if (state.instances.length >= MAX_INSTANCES_PER_AGENT) {
    const detail = `Cannot add an instance to "${getAgentId(agentId)}": the maximum is ${MAX_INSTANCES_PER_AGENT} instances.`;
    throw new Problem('limit_reached', detail);
  }
  return {
    ...resolveDrain(state, instanceId, options.ttl !== undefined, now),
    instances: putItem(state.instances, undefined, instance),
  };
}

function putLease(state: AgentState, registration: Registration, now: Timestamp): AgentState {
  const { agentId, instanceId, card, cardUrl, endpoint, options } = registration;
  const { health, message = '' } = options.report ?? {};
  const instanceLeases = getInstanceLeases(state, instanceId);
  const newest = instanceLeases.length > 0 ? getNewestLease(instanceLeases) : undefined;
  const permanent =
    options.ttl === undefined ? instanceLeases.find(({ ttl }) => ttl === null) : undefined;
  const lease: LeaseRecord = {
    id: permanent?.id ?? registration.leaseId,
    agentId,
    instanceId,
    ordinal: permanent && permanent === newest ? permanent.ordinal : (newest?.ordinal ?? 0) + 1,
    ttl: options.ttl ?? null,
    cardDigest: card.digest,
    cardUrl,
    isPinned: options.endpoint !== undefined,
    protocols: endpoint.protocols,
    capabilities: getDeclaredNames(state, registration),
    endpointSource:
      card.profile.signed || cardUrl || options.fetchedFrom
        ? getRegisteredEndpoint(registration).source
        : null,
    violation: null,
    report: health === 'unhealthy' ? { message, since: permanent?.report?.since ?? now } : null,
  };
  if (permanent)
    return { ...state, leases: putItem(state.leases, permanent, reuseIfEqual(permanent, lease)) };
  if (instanceLeases.length >= MAX_LEASES_PER_INSTANCE) {
    const detail = `Cannot add a lease to instance "${instanceId}": the maximum is ${MAX_LEASES_PER_INSTANCE} leases. Renew with PUT /leases/{id} instead of registering again.`;
    throw new Problem('limit_reached', detail);
  }
  return { ...state, leases: putItem(state.leases, undefined, lease) };
}
