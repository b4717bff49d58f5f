import {
  findInstance,
  getCardRecord,
  isPendingApproval,
  getLastApprovedRevision,
  getNewestLease,
  type AgentRecord,
  type AgentState,
  type CardRecord,
  type InstanceRecord,
  type LeaseRecord,
  type Override,
  type Probe,
  type Status,
  type Timestamp,
} from '../domain/agents/agent.js';
import { createCardExtender, type CardExtender } from '../domain/agents/capability-reviews.js';
import { describeLastInstance } from '../domain/agents/deregister.js';
import { getDefaultProbe } from '../domain/agents/health.js';
import { getInstanceLeases } from '../domain/agents/lease-index.js';
import { getServedCard, listExtendedCards } from '../domain/agents/revisions.js';
import { createVersionRanker, getTrafficSplit } from '../domain/agents/traffic-split.js';
import { getLeaseEndpoint, getEndpointTrust } from '../domain/agents/trust.js';
import { resolveAlias } from '../domain/cards/card.js';
import { deduplicate, findInsertionIndex } from '../common/collections.js';
import { compareText } from '../common/text.js';
import type { TrustState } from '../domain/signatures/trust.js';

export { getCardKey } from '../domain/agents/capability-reviews.js';

/** The read model of an instance: its record, with its newest lease and any override applied. */
export interface InstanceView {
  readonly record: InstanceRecord;
  readonly lease: LeaseRecord;
  /** Includes the approved names of the lease's `capabilities` option. */
  readonly card: CardRecord;
  readonly probe: Probe;
  /** The owner whose credentials are sent with requests to the instance. */
  readonly principal: string | undefined;
  readonly status: Exclude<Status, 'offline'>;
  readonly reason: string;
  readonly since: Timestamp;
  readonly trust: TrustState;
  readonly priority: number;
  readonly weight: number;
  /** One variant for each other card that the instance's leases reference, newest first. */
  readonly alternatives: readonly InstanceView[];
  /** Its leases that have a `cardUrl`. */
  readonly fetchedLeases: readonly LeaseRecord[];
}

/** The immutable read model of an agent. Every change replaces it, so it is a valid cache key. */
export interface AgentView {
  readonly agent: AgentRecord;
  readonly state: AgentState;
  /**
   * Sorted best first. Empty while the agent is suspended or its first card is pending approval.
   */
  readonly instances: readonly InstanceView[];
  /** Instances whose leases all violate an admission rule. No query returns them. */
  readonly excludedInstances: readonly InstanceView[];
  /** The best instance's card, or the last one of an offline agent. */
  readonly card: CardRecord;
  /** The cards of `state`, and each variant of them that has declared capabilities. */
  readonly cards: readonly CardRecord[];
}

const RANK_BY_STATUS: Record<Status, number> = {
  healthy: 0,
  unknown: 2,
  draining: 3,
  unhealthy: 4,
  offline: 5,
};
export const ASSUMED_HEALTHY_RANK = 1;
export const TAG_RANK = 2;
/** Shared, since most instances need an empty array. */
const EMPTY: readonly never[] = [];

/** Builds the view from `state` alone. `updateAgentView` derives an equal one from its predecessor. */
export function buildAgentView(state: AgentState): AgentView {
  const extendCard = createCardExtender(state.agent);
  const allInstances = buildInstanceViews(state, extendCard);
  const excluded = allInstances.filter(({ lease }) => lease.violation);
  const instances =
    excluded.length > 0 ? allInstances.filter(({ lease }) => !lease.violation) : allInstances;
  return assembleAgentView(state, instances, excluded, extendCard);
}

/** The views of the instances with `ids`, or of all. They are sorted, and include excluded ones. */
export function buildInstanceViews(
  state: AgentState,
  extendCard: CardExtender,
  ids?: ReadonlySet<string>,
): InstanceView[] {
  if (state.agent.suspension) return [];
  const records = ids ? [...ids].flatMap((id) => findInstance(state, id) ?? []) : state.instances;
  const overrides = new Map(
    state.agent.overrides
      .filter(({ instanceId }) => ids?.has(instanceId) ?? true)
      .map((override) => [override.instanceId, override]),
  );
  // `toSorted` drops the spare capacity that `filter` leaves.
  return records
    .map((record) => buildInstanceView(state, record, overrides.get(record.id), extendCard))
    .filter((instance) => instance !== undefined)
    .toSorted(createInstanceComparator(state.agent));
}

/** The members of `view.instances` and `view.excludedInstances` with `ids`, by binary search. */
export function findInstanceViews(view: AgentView, ids: ReadonlySet<string>): InstanceView[] {
  const compare = createInstanceComparator(view.agent);
  // Declared capabilities do not affect the order.
  return buildInstanceViews(view.state, (card) => card, ids).map((copy) => {
    const sorted = copy.lease.violation ? view.excludedInstances : view.instances;
    return sorted[findInsertionIndex(sorted, copy, compare)] as InstanceView;
  });
}

/** Orders the instances of `agent`, best first. */
export function createInstanceComparator(
  agent: AgentRecord,
): (a: InstanceView, b: InstanceView) => number {
  const split = getTrafficSplit(agent);
  const rankVersion = split && createVersionRanker(split);
  return (a, b) =>
    getStatusRank(a) - getStatusRank(b) ||
    a.priority - b.priority ||
    (rankVersion && rankVersion(a.card.profile.version) - rankVersion(b.card.profile.version)) ||
    compareText(a.record.id, b.record.id);
}

export function assembleAgentView(
  state: AgentState,
  instances: readonly InstanceView[],
  excluded: readonly InstanceView[],
  extendCard: CardExtender,
): AgentView {
  const card =
    instances[0]?.card ??
    extendCard(
      getCardRecord(state, getLastApprovedRevision(state.agent) ?? state.agent.revisions.at(-1)),
      state.agent.departure?.lastCapabilities,
    );
  const extendedCards = listExtendedCards(state, extendCard);
  const cards = extendedCards.length > 0 ? [...state.cards, ...extendedCards] : state.cards;
  return {
    agent: state.agent,
    state,
    instances,
    excludedInstances: shareIfEmpty(excluded),
    card,
    cards,
  };
}

/** Lower is better. An undefined `instance` ranks as `offline`. */
export function getStatusRank(instance: InstanceView | undefined): number {
  if (instance?.status === 'healthy' && hasAssumedHealth(instance)) return ASSUMED_HEALTHY_RANK;
  return RANK_BY_STATUS[instance?.status ?? 'offline'];
}

/** An authentication challenge proves no more than `assume`: a proxy may send it for a dead agent. */
export function hasAssumedHealth({ probe, reason }: InstanceView): boolean {
  return probe === 'assume' || reason === 'auth_required';
}

/** The trust state of an offline agent, evaluated at its last registered endpoint. */
export function getOfflineTrust({ agent, state, card }: AgentView): TrustState {
  if (agent.attestations.length === 0) return 'unsigned';
  const { lastUrl = '', lastEndpointSource = 'card' } =
    agent.departure ?? describeLastInstance(state);
  return getEndpointTrust(agent, card, { url: lastUrl, source: lastEndpointSource }).state;
}

/** One variant of `instance` for each card that its leases reference, newest first. */
export function listVariants(instance: InstanceView): InstanceView[] {
  return [instance, ...instance.alternatives];
}

/** The index keys of `card`: its capabilities and their aliases. */
export function listCapabilityKeys(card: CardRecord): string[] {
  const { aliases } = card.profile;
  return aliases
    ? deduplicate([...getCapabilities(card), ...Object.keys(aliases)])
    : getCapabilities(card);
}

export function getCapabilities({ profile }: Pick<CardRecord, 'profile'>): string[] {
  const { skillIds, skillNames, tags, declared } = profile;
  return deduplicate([...skillIds, ...skillNames, ...tags, ...(declared?.keys ?? EMPTY)]);
}

/** Returns 0 if `name` is a skill id, 1 for a skill name, 2 for a tag or a declared capability, and otherwise undefined. */
export function getCapabilityRank({ profile }: CardRecord, name: string): number | undefined {
  const key = resolveAlias(profile, name);
  if (profile.skillIds.includes(key)) return 0;
  if (profile.skillNames.includes(key)) return 1;
  return profile.tags.includes(key) || profile.declared?.keys.includes(key) ? TAG_RANK : undefined;
}

function buildInstanceView(
  state: AgentState,
  record: InstanceRecord,
  override: Override | undefined,
  extendCard: CardExtender,
): InstanceView | undefined {
  const leases = getInstanceLeases(state, record.id);
  const [lease, ...olderLeases] = selectEffectiveLeases(state, leases);
  const servedCard = getServedCard(state, lease.cardDigest);
  if (!servedCard) return undefined;
  const card = extendCard(servedCard, lease.capabilities);
  const drainedAt = override?.draining;
  const getTrust = (effectiveLease: LeaseRecord, effectiveCard: CardRecord): TrustState =>
    getEndpointTrust(state.agent, effectiveCard, getLeaseEndpoint(effectiveLease, record.url))
      .state;
  const instance: InstanceView = {
    record,
    lease,
    card,
    probe: record.probe ?? getDefaultProbe(card.profile, lease.protocols[0]),
    principal: record.chosenBy === state.agent.owner ? record.chosenBy : undefined,
    status: drainedAt ? 'draining' : record.health,
    reason: drainedAt ? 'drained' : record.reason,
    since: drainedAt ?? record.since,
    trust: getTrust(lease, card),
    priority: override?.priority ?? record.priority,
    weight: override?.weight ?? record.weight,
    alternatives: EMPTY,
    fetchedLeases: shareIfEmpty(
      leases.filter(({ cardUrl }) => cardUrl !== null).sort((a, b) => compareText(a.id, b.id)),
    ),
  };
  if (olderLeases.length === 0) return instance;
  const alternatives = olderLeases.map((older) => {
    const olderCard = extendCard(getCardRecord(state, older.cardDigest), older.capabilities);
    return { ...instance, lease: older, card: olderCard, trust: getTrust(older, olderCard) };
  });
  return { ...instance, alternatives };
}

/**
 * The newest compliant lease for each approved card, the newest first. If there is none, one lease
 * that is pending approval or, failing that, violates a rule.
 */
function selectEffectiveLeases(
  state: AgentState,
  leases: readonly LeaseRecord[],
): readonly [LeaseRecord, ...LeaseRecord[]] {
  if (leases.length === 1) return leases as readonly [LeaseRecord];
  const compliant = leases.filter(
    ({ violation, cardDigest }) => !violation && getServedCard(state, cardDigest),
  );
  const approved = compliant.filter(
    ({ cardDigest }) => !isPendingApproval(state.agent, cardDigest),
  );
  const [newest, ...others] = [...Map.groupBy(approved, ({ cardDigest }) => cardDigest).values()]
    .map(getNewestLease)
    .sort((a, b) => b.ordinal - a.ordinal);
  if (newest) return [newest, ...others];
  const violating = leases.filter(({ violation }) => violation);
  return [getNewestLease([compliant, violating].find(({ length }) => length > 0) ?? leases)];
}

function shareIfEmpty<T>(items: readonly T[]): readonly T[] {
  return items.length > 0 ? items : EMPTY;
}
