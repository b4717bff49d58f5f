import { isDeepStrictEqual } from 'node:util';
import { diffItems, getChangedItem, getDigest, getId } from '../../common/diff.js';
import { findCard, getLastApprovedRevision, type AgentState, type LeaseRecord } from './agent.js';
import { getInstanceLeases } from './lease-index.js';
import { getTrafficSplit } from './traffic-split.js';

/**
 * The ids of the instances whose records, leases or overrides differ between `before` and `after`.
 * Returns undefined if any instance may be affected, because an input that they share differs.
 */
export function findAffectedInstanceIds(
  before: AgentState,
  after: AgentState,
): Set<string> | undefined {
  if (hasReplacedCard(before, after) || hasChangedSharedInput(before, after)) return undefined;
  const ids = new Set<string>();
  for (const change of diffItems(before.instances, after.instances, getId))
    ids.add(getChangedItem(change).id);
  for (const change of diffItems(before.leases, after.leases, getId)) {
    if (change.before) ids.add(change.before.instanceId);
    if (change.after) ids.add(change.after.instanceId);
  }
  // In a change from another replica, every override is a new object.
  const [{ overrides }, { agent }] = [before.agent, after];
  for (const change of diffItems(overrides, agent.overrides, ({ instanceId }) => instanceId))
    if (!isDeepStrictEqual(change.before, change.after)) ids.add(getChangedItem(change).instanceId);
  return ids;
}

/** The leases of `after` whose served card, endpoint or trust may differ from those in `before`. */
export function listAffectedLeases(
  before: AgentState | undefined,
  after: AgentState,
): readonly LeaseRecord[] {
  const ids = before && findAffectedInstanceIds(before, after);
  return ids ? [...ids].flatMap((id) => getInstanceLeases(after, id)) : after.leases;
}

/** A card that enters or leaves the state affects only the instances whose leases have changed. */
export function hasReplacedCard(before: AgentState, after: AgentState): boolean {
  return diffItems(before.cards, after.cards, getDigest).some(
    (change) => change.before && change.after,
  );
}

function hasChangedSharedInput(before: AgentState, after: AgentState): boolean {
  if (before.agent === after.agent) return false;
  if (!isDeepStrictEqual(getSharedInputs(before), getSharedInputs(after))) return true;
  return diffItems(before.agent.attestations, after.agent.attestations, getDigest)
    .filter((change) => !isDeepStrictEqual(change.before, change.after))
    .map(getChangedItem)
    .some(({ digest }) => findCard(before, digest) && findCard(after, digest));
}

function getSharedInputs({ agent }: AgentState): unknown[] {
  const { owner, suspension, held, capabilityReviews } = agent;
  const substitute = held.length > 0 && getLastApprovedRevision(agent);
  return [owner, suspension, held, substitute, capabilityReviews, getTrafficSplit(agent)];
}
