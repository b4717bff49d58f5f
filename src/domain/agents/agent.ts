import { isDeepStrictEqual } from 'node:util';
import { getDigest, getId, putItem } from '../../common/diff.js';
import { createKeyIndex } from '../../common/incremental-reducer.js';
import type { CardProfile } from '../cards/card.js';
import type { Endpoint } from '../cards/endpoint.js';
import type { CurrentSigner } from '../signatures/trust.js';
import type { Verification } from '../signatures/verification.js';

/** From widest to narrowest. */
export const VISIBILITIES = ['public', 'internal', 'restricted'] as const;
export type Visibility = (typeof VISIBILITIES)[number];

/** From best to worst. */
export const STATUSES = ['healthy', 'unknown', 'draining', 'unhealthy', 'offline'] as const;
export type Status = (typeof STATUSES)[number];
export type Health = Exclude<Status, 'draining' | 'offline'>;

export interface HealthStatus {
  health: Health;
  reason: string;
}

/** `http` is an absolute URL, or a path that is relative to the endpoint. */
export type Probe = 'a2a' | 'card' | 'none' | 'assume' | { http: string };

/** An ISO 8601 time in UTC. */
export type Timestamp = string;

/** Operator settings for an instance. They outlive its record, and so survive a restart. */
export interface Override {
  instanceId: string;
  draining?: Timestamp;
  /** Set when the last lease ends. A registration after this time is not drained. */
  drainExpiresAt?: Timestamp;
  priority?: number;
  weight?: number;
}

/** Percent by card version. A version may be any string, so test for it with `Object.hasOwn`. */
export type TrafficSplit = Record<string, number>;

export interface Deprecation {
  /** An ISO 8601 date or time. */
  sunset?: string;
  /** The id of the agent that replaces this one. */
  successor?: string;
  message?: string;
}

export interface AgentRecord {
  /** The agent's key: see `toAgentKey`. */
  id: string;
  owner: string;
  /** Set if the agent was imported from a source. */
  origin: Origin | null;
  visibility: Visibility;
  scopes: string[];
  /** Scopes that admission rules require of a viewer, in addition to `visibility`. */
  requiredScopes: string[];
  /** Digests of the retained cards, oldest first. */
  revisions: string[];
  /**
   * Pending and rejected cards, visible only to the owner and admins. A rejected card's entry
   * remains after its text is deleted.
   */
  held: UnapprovedCard[];
  /** Oldest first. Null until the `capabilities` option adds a name to a card. */
  capabilityReviews?: CapabilityReview[] | null;
  /** One for each signed card in use. */
  attestations: Attestation[];
  /** Set once an instance is verified. Cards that no enrolled key signed are then rejected. */
  requiresSignature: boolean;
  overrides: Override[];
  suspension: { since: Timestamp; reason: string } | null;
  createdAt: Timestamp;
  /** Set while the agent has no instance. */
  departure: Deregistration | null;
  /** These two are absent from changes that 0.1.0 logged. */
  trafficSplit?: TrafficSplit | null;
  deprecation?: Deprecation | null;
}

export interface Rollout {
  trafficSplit?: TrafficSplit;
  deprecation?: Deprecation;
}

/** The `Rollout` members are the source's. Each applies while the agent's own is null. */
export interface Origin extends Rollout {
  source: string;
  /** The agent's id in `source`. */
  id: string;
  /** Set once the agent has been patched locally. `source` must not revert that change. */
  isAdjusted?: true;
}

export interface UnapprovedCard {
  digest: string;
  since: Timestamp;
  isRejected: boolean;
}

/** The approval status of capability keys that the `capabilities` option added to one card. */
export interface CapabilityReview {
  /** Identifies the review to an admin. It is `cardDigest` if both are decided together. */
  digest: string;
  cardDigest: string;
  capabilities: string[];
  status: 'approved' | 'pending' | 'rejected';
  since: Timestamp;
}

/** The result of verifying a card's signatures, with the data needed to evaluate trust. */
export interface Attestation {
  digest: string;
  /** The key ids in the card's signatures. */
  kids: string[];
  /**
   * The enrolled signers that had a key in `kids`. When they change, the card is verified again.
   */
  signers: CurrentSigner[];
  verification: Verification;
  /** True if the agent returned to this card after a newer one. */
  isRollback?: true;
}

export interface Deregistration {
  reason: 'lease_released' | 'lease_expired' | 'instance_removed';
  at: Timestamp;
  lastSeenAt: Timestamp;
  /** The `last*` members describe the last instance at the time of its deregistration. */
  lastUrl?: string;
  lastEndpointSource?: EndpointSource;
  lastHealthReason?: string;
  lastInstanceId?: string;
  /** The `message` of a lease's `report`. */
  lastReport?: string;
  lastCapabilities?: string[];
  /** Remains counted against the memory limit, so that an instance can register again. */
  reservedBytes?: number;
}

export interface InstanceRecord {
  agentId: string;
  id: string;
  url: string;
  tenant: string;
  /** Null selects the default for the card and the registry's settings. */
  probe: Probe | null;
  probeInterval: number | null;
  /**
   * The owner that registered the instance's URLs. After `owner` changes, credentials are not sent
   * to them until the new owner registers them.
   */
  chosenBy: string;
  priority: number;
  weight: number;
  labels: Record<string, string>;
  health: Health;
  reason: string;
  since: Timestamp;
  /** Set while refreshing the instance's card fails. */
  refreshError: { message: string; since: Timestamp } | null;
  /** The name in the card that the endpoint serves, if it differs from the registered card's. */
  servedName?: string | null;
  /** While `reason` is `reported_unhealthy`, the status that applies once no lease has a `report`. */
  maskedStatus?: HealthStatus | null;
}

/** The party that asserts that an endpoint belongs to a card. */
export type EndpointSource = 'card' | 'admin' | 'registrant';

export interface Violation {
  /** The admission rule's name. */
  rule: string;
  message: string;
  since: Timestamp;
}

/** The optional members are absent from changes that 0.1.0 logged. */
export interface LeaseRecord {
  id: string;
  agentId: string;
  instanceId: string;
  /** Orders the leases of one instance independently of replica clocks. */
  ordinal: number;
  /** Seconds. Null for the instance's permanent lease. */
  ttl: number | null;
  cardDigest: string;
  /** The URL that the card was fetched from. Null for an inline card. */
  cardUrl: string | null;
  /** True if the registration had the `endpoint` option. Otherwise the card sets the endpoint. */
  isPinned: boolean;
  protocols: Endpoint['protocols'];
  /** The `capabilities` option. Null if it is empty. */
  capabilities?: string[] | null;
  /** Null for an unsigned inline card without `fetchedFrom`, whose trust does not depend on it. */
  endpointSource?: EndpointSource | null;
  /** Set while an admission rule excludes the lease from discovery. */
  violation?: Violation | null;
  /** Set while the lease's process reports that it is unhealthy. */
  report?: { message: string; since: Timestamp } | null;
}

export interface CardRecord {
  agentId: string;
  digest: string;
  profile: CardProfile;
  /** These two are present only on a card that is about to be stored. */
  text?: string;
  searchTerms?: string;
}

/**
 * The complete state of one agent, and the unit of change. It is immutable: a rule returns a new
 * state that shares the unchanged records.
 */
export interface AgentState {
  agent: AgentRecord;
  instances: readonly InstanceRecord[];
  leases: readonly LeaseRecord[];
  /** The cards in use: those of `leases`, those pending approval, and the last approved one. */
  cards: readonly CardRecord[];
}

export const MAX_INSTANCES_PER_AGENT = 5000;
export const MAX_LEASES_PER_INSTANCE = 1000;
export const MAX_REVISIONS = 20;
export const MAX_PENDING_CARDS = 5;
export const MAX_REJECTED_CARDS = 100;
export const MAX_OVERRIDES_OF_ABSENT_INSTANCES = 100;

/** The DNS zone uses this label for the addresses of IP endpoints. */
export const RESERVED_AGENT_ID = 'hosts';

const indexInstances = createKeyIndex<InstanceRecord>(getId);
const indexCards = createKeyIndex<CardRecord>(getDigest);

export function findInstance({ instances }: AgentState, id: string): InstanceRecord | undefined {
  return indexInstances(instances).get(id);
}

export function findCard({ cards }: AgentState, digest = ''): CardRecord | undefined {
  return indexCards(cards).get(digest);
}

export function getCardRecord(state: AgentState, digest: string | undefined): CardRecord {
  const card = findCard(state, digest);
  if (!card) throw new Error(`Agent ${state.agent.id} has no card ${digest}`);
  return card;
}

/** Also true for a rejected card, which remains in `held`. */
export function isPendingApproval({ held }: AgentRecord, digest: string): boolean {
  return held.some((card) => card.digest === digest);
}

/** This revision is served for an offline agent, and instead of a card pending approval. */
export function getLastApprovedRevision(agent: AgentRecord): string | undefined {
  return agent.revisions.findLast((digest) => !isPendingApproval(agent, digest));
}

/** True if `suspension` is set or a card was rejected. */
export function hasAdminBlock({ suspension, held }: AgentRecord): boolean {
  return suspension !== null || held.some(({ isRejected }) => isRejected);
}

/** True if an operator has changed an imported agent, which its source must not undo. */
export function hasOperatorChanges(agent: AgentRecord): boolean {
  const { origin, overrides, trafficSplit, deprecation } = agent;
  return (
    hasAdminBlock(agent) ||
    overrides.length > 0 ||
    Boolean(origin?.isAdjusted ?? trafficSplit ?? deprecation)
  );
}

export function withAgent(state: AgentState, changes: Partial<AgentRecord>): AgentState {
  return { ...state, agent: reuseIfEqual(state.agent, { ...state.agent, ...changes }) };
}

export function groupLeasesByInstance({ leases }: AgentState): Map<string, LeaseRecord[]> {
  return Map.groupBy(leases, ({ instanceId }) => instanceId);
}

/** The newest lease determines the card that is served for an instance. */
export function getNewestLease(leases: readonly LeaseRecord[]): LeaseRecord {
  return leases.reduce((newest, lease) => (lease.ordinal > newest.ordinal ? lease : newest));
}

/** Returns `stored` if it deeply equals `next`, so that a repeated request produces no change. */
export function reuseIfEqual<T>(stored: T, next: T): T {
  return isDeepStrictEqual(stored, next) ? stored : next;
}

export function updateInstance(
  state: AgentState,
  id: string,
  update: (instance: InstanceRecord) => InstanceRecord,
): AgentState {
  const stored = findInstance(state, id);
  if (!stored) return state;
  const next = reuseIfEqual(stored, update(stored));
  if (next === stored) return state;
  return { ...state, instances: putItem(state.instances, stored, next) };
}
