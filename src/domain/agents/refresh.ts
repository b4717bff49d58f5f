import { applyChanges } from '../../common/diff.js';
import type { Card } from '../cards/card.js';
import type { Endpoint } from '../cards/endpoint.js';
import {
  findInstance,
  getCardRecord,
  isPendingApproval,
  getNewestLease,
  reuseIfEqual,
  updateInstance,
  type AgentState,
  type InstanceRecord,
  type LeaseRecord,
  type Timestamp,
} from './agent.js';
import { resolveDrain } from './drain.js';
import { NOT_PROBED_YET, reconcileHealth } from './health.js';
import { getInstanceLeases } from './lease-index.js';
import { deriveInstanceId } from './register.js';
import { addCard, dropUnusedCards, type AdmissionDecision } from './revisions.js';
import { getEndpointSource, type SourcedEndpoint } from './trust.js';
import { getRequestedAccess, narrowAccess } from './visibility.js';

export interface Refresh {
  card: Card;
  /** The newest lease of its refresh group, as it was when the fetch began. */
  lease: LeaseRecord;
  endpoint: Endpoint;
}

/** Leases with the same key receive the same card and endpoint from a refresh. */
export function getRefreshGroupKey({ instanceId, isPinned, cardUrl }: LeaseRecord): string {
  return `${instanceId} ${isPinned} ${cardUrl}`;
}

export function getRefreshGroup(state: AgentState, lease: LeaseRecord): LeaseRecord[] {
  const groupKey = getRefreshGroupKey(lease);
  return getInstanceLeases(state, lease.instanceId).filter(
    (other) => getRefreshGroupKey(other) === groupKey,
  );
}

/** The `admin` endpoint source applies only to one signed card and its later versions. */
export function getRefreshedEndpoint(
  { cards }: AgentState,
  { card, lease, endpoint }: Refresh,
): SourcedEndpoint {
  const previous = cards.find(({ digest }) => digest === lease.cardDigest)?.profile;
  const { name, addressHash } = card.profile;
  const isLaterVersion =
    previous?.signed === true && previous.name === name && previous.addressHash === addressHash;
  return {
    url: endpoint.url,
    source: getEndpointSource(card, endpoint, lease.endpointSource === 'admin' && isLaterVersion),
  };
}

/**
 * Applies a fetched card to a refresh group. If `endpoint` changed, the leases move to its
 * instance.
 */
export function applyRefresh(
  state: AgentState,
  refresh: Refresh,
  now: Timestamp,
  decision: AdmissionDecision = {},
): AgentState {
  const { lease, card, endpoint } = refresh;
  const instance = findInstance(state, lease.instanceId);
  const group = getRefreshGroup(state, lease);
  // A registration during the fetch may have stored a newer card.
  if (!instance || !isStillNewest(group, lease)) return state;

  const stateWithCard = addCard(applyNewRestriction(state, refresh), { card, ...decision }, now);
  // The leases keep their card and endpoint until the first refresh after `card` is approved.
  if (isPendingApproval(stateWithCard.agent, card.digest))
    return dropUnusedCards(recordRefreshResult(stateWithCard, instance.id, undefined, now));

  const instanceId = deriveInstanceId(state.agent.id, endpoint);
  const changes = {
    instanceId,
    cardDigest: card.digest,
    protocols: endpoint.protocols,
    endpointSource: getRefreshedEndpoint(state, refresh).source,
  };
  const leases = applyChanges(
    state.leases,
    group.map((before) => ({ before, after: reuseIfEqual(before, { ...before, ...changes }) })),
  );
  let next: AgentState = { ...stateWithCard, leases };
  if (instanceId !== instance.id) next = moveInstance(next, instance, instanceId, endpoint, now);
  return dropUnusedCards(recordRefreshResult(next, instanceId, undefined, now));
}

/** Sets `refreshError` to `message`, or clears it if `message` is undefined. */
export function recordRefreshResult(
  state: AgentState,
  instanceId: string,
  message: string | undefined,
  now: Timestamp,
): AgentState {
  return updateInstance(state, instanceId, (instance) => ({
    ...instance,
    refreshError:
      message === undefined ? null : { message, since: instance.refreshError?.since ?? now },
  }));
}

function isStillNewest(group: LeaseRecord[], lease: LeaseRecord): boolean {
  const newest = group.length > 0 ? getNewestLease(group) : undefined;
  return newest?.id === lease.id && newest.cardDigest === lease.cardDigest;
}

/** A restriction that the previous card also had was applied, or overridden, at registration. */
function applyNewRestriction(state: AgentState, { card, lease }: Refresh): AgentState {
  const previous = getCardRecord(state, lease.cardDigest).profile.restriction;
  return card.profile.restriction?.visibility === previous?.visibility
    ? state
    : narrowAccess(state, getRequestedAccess({}, card.profile));
}

/** The new instance inherits the options and overrides of `oldInstance`, but not its health. */
function moveInstance(
  state: AgentState,
  oldInstance: InstanceRecord,
  id: string,
  { url, tenant }: Endpoint,
  now: Timestamp,
): AgentState {
  const hasNoLeases = getInstanceLeases(state, oldInstance.id).length === 0;
  const remaining = hasNoLeases
    ? { ...state, instances: state.instances.filter((instance) => instance !== oldInstance) }
    : reconcileHealth(state, oldInstance.id, now);
  if (remaining.instances.some((instance) => instance.id === id))
    return reconcileHealth(remaining, id, now);

  const isLeased = getInstanceLeases(state, id).some(({ ttl }) => ttl !== null);
  const { agent } = resolveDrain(state, id, isLeased, now);
  const inheritedOverrides = agent.overrides
    .filter(({ instanceId }) => instanceId === oldInstance.id)
    .map((override) => ({ ...override, instanceId: id }));
  const otherOverrides = agent.overrides.filter(({ instanceId }) => instanceId !== id);
  const moved: AgentState = {
    ...remaining,
    agent:
      inheritedOverrides.length > 0
        ? { ...agent, overrides: [...otherOverrides, ...inheritedOverrides] }
        : agent,
    instances: [
      ...remaining.instances,
      { ...oldInstance, id, url, tenant, ...NOT_PROBED_YET, since: now },
    ],
  };
  return reconcileHealth(moved, id, now);
}
