import { Problem } from '../../common/problem.js';
import {
  isPendingApproval,
  RESERVED_AGENT_ID,
  withAgent,
  type AgentState,
  type Attestation,
  type Rollout,
  type Timestamp,
  type Visibility,
} from '../../domain/agents/agent.js';
import { addCapabilityReview, createCardExtender } from '../../domain/agents/capability-reviews.js';
import { endLeases } from '../../domain/agents/deregister.js';
import { setSourceRollout } from '../../domain/agents/manage.js';
import {
  applyRefresh,
  getRefreshedEndpoint,
  getRefreshGroup,
  type Refresh,
} from '../../domain/agents/refresh.js';
import {
  applyRegistration,
  getBaseState,
  getDeclaredNames,
  getRegisteredEndpoint,
  type Registration,
} from '../../domain/agents/register.js';
import { getServedCard, type AdmissionDecision } from '../../domain/agents/revisions.js';
import {
  getAttestedTrust,
  getEndpointTrust,
  requireSignatureOnceVerified,
  type SourcedEndpoint,
} from '../../domain/agents/trust.js';
import type { Card } from '../../domain/cards/card.js';
import {
  assertCapabilityCount,
  withDeclaredCapabilities,
} from '../../domain/cards/declared-capabilities.js';
import { applyRules } from './enforcement.js';
import { findViolation, needsApproval, selectRules, type Candidate } from './rules.js';
import type { Rule } from './rules.schemas.js';
import { buildAgentPath, getAgentId } from '../../domain/agents/namespace.js';

export type ResolvedCard = Omit<Registration, 'registrant' | 'origin' | 'leaseId'>;
/** The result of `verifyCard`. An unsigned card has no `attestation`. */
export type Verified<T> = T & { attestation: Attestation | undefined };

/** One change to one agent. `cards` has an item for each instance. */
export type Submission =
  | { action: 'agent.registered'; cards: [Verified<Registration>] }
  | { action: 'card.refreshed'; cards: [Verified<ResolvedCard & Refresh>] }
  | ImportSubmission;

interface ImportSubmission {
  action: 'agent.imported';
  cards: Verified<Registration>[];
  agentId: string;
  sourceId: string;
  visibility: Visibility;
  rollout?: Rollout;
}

/** Returns the state to commit, or throws the reason why `submission` is rejected. */
export function checkAdmission(
  stored: AgentState | undefined,
  submission: Submission,
  allRules: Rule[],
  now: Timestamp,
): AgentState | undefined {
  const rules = selectRules(allRules, getSubmittedKey(submission));
  switch (submission.action) {
    case 'agent.registered':
      return admitRegistration(stored, submission.cards[0], rules, now);
    case 'card.refreshed':
      return stored && admitRefresh(stored, submission.cards[0], rules, now);
    case 'agent.imported':
      assertIdAvailable(submission.sourceId, submission.agentId, stored);
      return admitImport(stored, submission, rules, now);
  }
}

export function getSubmittedKey(submission: Submission): string {
  return submission.action === 'agent.imported' ? submission.agentId : submission.cards[0].agentId;
}

export function assertIdAvailable(sourceId: string, agentKey: string, state?: AgentState): void {
  const id = getAgentId(agentKey);
  if (id === RESERVED_AGENT_ID) throw new Error(`The id "${id}" is reserved.`);
  if (!state || state.agent.origin?.source === sourceId) return;
  const holder = state.agent.origin ? 'another source' : 'a local agent';
  throw new Error(`The id "${id}" belongs to ${holder}.`);
}

export function retainInstances(state: AgentState, ids: string[], now: Timestamp): AgentState {
  const cause = { reason: 'instance_removed', at: now, lastSeenAt: now } as const;
  const retainedIds = new Set(ids);
  return endLeases(state, ({ instanceId }) => !retainedIds.has(instanceId), cause);
}

function admitRegistration(
  stored: AgentState | undefined,
  registration: Verified<Registration>,
  rules: Rule[],
  now: Timestamp,
): AgentState {
  const before = getBaseState(stored, registration, now);
  const owner = before?.agent.owner ?? registration.registrant.owner;
  const endpoint = getRegisteredEndpoint(registration);
  const declaredNames = getDeclaredNames(before, registration);
  const evaluation = evaluateCard(registration, { endpoint, owner, declaredNames }, rules);
  // Ownership is checked before the rules, so that another owner learns nothing else about the agent.
  const after = applyRegistration(before, registration, now, evaluation.decision);
  // A local agent that replaces an imported one inherits `requiresSignature`.
  const requiresSignature = stored?.agent.requiresSignature ?? false;
  return enforcePolicy(before, withAgent(after, { requiresSignature }), evaluation, rules, now);
}

function admitRefresh(
  before: AgentState,
  refresh: Verified<Refresh>,
  rules: Rule[],
  now: Timestamp,
): AgentState {
  const endpoint = getRefreshedEndpoint(before, refresh);
  // Every lease of the group receives the card, except that an excluded one must not block it.
  const declaredNames = getRefreshGroup(before, refresh.lease)
    .filter(({ id, violation }) => id === refresh.lease.id || !violation)
    .flatMap(({ capabilities }) => capabilities ?? []);
  const { owner } = before.agent;
  const evaluation = evaluateCard(refresh, { endpoint, owner, declaredNames }, rules);
  const after = applyRefresh(before, refresh, now, evaluation.decision);
  return enforcePolicy(before, after, evaluation, rules, now);
}

function admitImport(
  stored: AgentState | undefined,
  { cards, visibility, rollout }: ImportSubmission,
  rules: Rule[],
  now: Timestamp,
): AgentState | undefined {
  // A registration cannot widen `visibility`. A source can, unless an operator has set it.
  let state =
    stored && !stored.agent.origin?.isAdjusted ? withAgent(stored, { visibility }) : stored;
  for (const registration of cards) state = admitRegistration(state, registration, rules, now);
  state &&= setSourceRollout(state, rollout);
  // While a card is pending approval, the instances of the previous card are retained.
  if (!state || state.agent.held.some(({ isRejected }) => !isRejected)) return state;
  const instanceIds = cards.map(({ instanceId }) => instanceId);
  return retainInstances(state, instanceIds, now);
}

/** What a registration asserts in addition to its card. */
interface Claims {
  endpoint: SourcedEndpoint;
  owner: string;
  declaredNames: string[] | null;
}

interface Evaluation extends Claims {
  digest: string;
  candidate: Candidate;
  decision: AdmissionDecision;
}

function evaluateCard(
  { card, attestation }: Verified<{ card: Card }>,
  { endpoint, owner, declaredNames }: Claims,
  rules: Rule[],
): Evaluation {
  const { profile } = withDeclaredCapabilities(card, declaredNames);
  assertCapabilityCount(profile);
  const trust = getAttestedTrust(attestation, profile, endpoint, owner);
  const candidate = { owner, profile, endpoint: endpoint.url, trust };
  const decision = { attestation, needsApproval: needsApproval(rules, candidate) };
  return { digest: card.digest, endpoint, owner, declaredNames, candidate, decision };
}

function enforcePolicy(
  before: AgentState | undefined,
  state: AgentState,
  { digest, endpoint, declaredNames, candidate, decision }: Evaluation,
  rules: Rule[],
  now: Timestamp,
): AgentState {
  const { agent } = state;
  if (agent.requiresSignature && !candidate.trust.signature) {
    const detail = `Agent "${getAgentId(agent.id)}" requires a signed card. ${candidate.trust.reason} Sign it, or have an admin send {"requiresSignature": false} to PATCH ${buildAgentPath(agent.id)}.`;
    throw new Problem('signature_required', detail, { field: 'signatures' });
  }
  assertNoViolation(rules, candidate);

  // While the card is pending approval, the approved card is served for this endpoint.
  const approvedCard = isPendingApproval(agent, digest) ? getServedCard(state, digest) : undefined;
  if (approvedCard) {
    const servedCard = createCardExtender(agent)(approvedCard, declaredNames);
    const trust = getEndpointTrust(agent, servedCard, endpoint);
    assertNoViolation(rules, { ...candidate, profile: servedCard.profile, trust });
  }
  const card = { digest, profile: candidate.profile };
  const reviewed = addCapabilityReview(state, card, decision.needsApproval ?? false, now);
  return applyRules(requireSignatureOnceVerified(reviewed, before), rules, now, before);
}

function assertNoViolation(rules: Rule[], candidate: Candidate): void {
  const violation = findViolation(rules, candidate);
  if (violation) throw new Problem('refused_by_rule', violation.message);
}
