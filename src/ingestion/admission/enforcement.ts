import { applyChanges } from '../../common/diff.js';
import { listAffectedLeases } from '../../domain/agents/affected-instances.js';
import {
  findInstance,
  isPendingApproval,
  withAgent,
  type AgentState,
  type LeaseRecord,
  type Timestamp,
} from '../../domain/agents/agent.js';
import { createCardExtender } from '../../domain/agents/capability-reviews.js';
import { getServedCard, listExtendedCards } from '../../domain/agents/revisions.js';
import { getLeaseEndpoint, getEndpointTrust } from '../../domain/agents/trust.js';
import {
  canReject,
  findViolation,
  getRequiredScopes,
  selectRules,
  type Candidate,
} from './rules.js';
import type { Rule } from './rules.schemas.js';

/**
 * Derives `requiredScopes` and each lease's `violation` from `rules`, so that queries need only
 * the agent's state. Returns the same `state` object if nothing changes. With `previous`, it
 * evaluates only the leases that the change from that state affects.
 */
export function applyRules(
  state: AgentState,
  rules: Rule[],
  now: Timestamp,
  previous?: AgentState,
): AgentState {
  return applyViolations(
    applyRequiredScopes(state, rules),
    listAffectedLeases(previous, state),
    selectRules(rules, state.agent.id),
    now,
  );
}

export function applyRequiredScopes(state: AgentState, rules: Rule[]): AgentState {
  const approvedCards = [...state.cards, ...listExtendedCards(state)].filter(
    ({ digest }) => !isPendingApproval(state.agent, digest),
  );
  const scopes = getRequiredScopes(
    selectRules(rules, state.agent.id),
    approvedCards.map(({ profile }) => profile),
  );
  return scopes.join(' ') === state.agent.requiredScopes.join(' ')
    ? state
    : withAgent(state, { requiredScopes: scopes });
}

/** Yields each of `leases` that has a served card, with its input for rule evaluation. */
export function* listCandidates(
  state: AgentState,
  leases = state.leases,
): Generator<[LeaseRecord, Candidate]> {
  const { agent } = state;
  const extendCard = createCardExtender(agent);
  for (const lease of leases) {
    const servedCard = getServedCard(state, lease.cardDigest);
    if (!servedCard) continue;
    const card = extendCard(servedCard, lease.capabilities);
    const endpoint = getLeaseEndpoint(lease, findInstance(state, lease.instanceId)?.url ?? '');
    const trust = getEndpointTrust(agent, card, endpoint);
    yield [lease, { owner: agent.owner, profile: card.profile, endpoint: endpoint.url, trust }];
  }
}

function applyViolations(
  state: AgentState,
  leases: readonly LeaseRecord[],
  rules: Rule[],
  now: Timestamp,
): AgentState {
  const candidates = new Map(rules.some(canReject) ? listCandidates(state, leases) : []);
  const changes = leases.flatMap((lease) => {
    const candidate = candidates.get(lease);
    const violation = candidate && findViolation(rules, candidate);
    if (violation?.message === lease.violation?.message) return [];
    const since = lease.violation?.since ?? now;
    return {
      before: lease,
      after: { ...lease, violation: violation ? { ...violation, since } : null },
    };
  });
  return changes.length > 0 ? { ...state, leases: applyChanges(state.leases, changes) } : state;
}
