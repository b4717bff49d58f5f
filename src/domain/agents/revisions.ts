import { coerce, lt } from 'semver';
import type { Card } from '../cards/card.js';
import { deduplicate } from '../../common/collections.js';
import { Problem } from '../../common/problem.js';
import { compareText } from '../../common/text.js';
import {
  findCard,
  getCardRecord,
  isPendingApproval,
  getLastApprovedRevision,
  MAX_PENDING_CARDS,
  MAX_REJECTED_CARDS,
  MAX_REVISIONS,
  withAgent,
  type AgentState,
  type Attestation,
  type CardRecord,
  type Timestamp,
} from './agent.js';
import {
  createCardExtender,
  getCardKey,
  listPendingReviews,
  setReviewStatus,
} from './capability-reviews.js';
import { listCardUses } from './lease-index.js';
import { putAttestation } from './trust.js';

export interface AdmissionDecision {
  /** Present if the card is signed. */
  attestation?: Attestation;
  /** True if the card requires approval. Ignored if it is already in `revisions`. */
  needsApproval?: boolean;
}

export interface IncomingCard extends AdmissionDecision {
  card: Card;
}

/**
 * Makes `card` available to the agent's leases. A card that is not in use becomes the last
 * revision. One in use, such as an old replica's during a rollout, leaves `revisions` unchanged.
 */
export function addCard(
  state: AgentState,
  { card, attestation, needsApproval }: IncomingCard,
  now: Timestamp,
): AgentState {
  const { agent } = state;
  const { digest, profile, text, searchTerms } = card;
  if (agent.held.some((entry) => entry.digest === digest && entry.isRejected)) {
    throw new Problem('card_rejected', 'An admin has rejected this card.');
  }
  if (findCard(state, digest)) return attestation ? putAttestation(state, attestation) : state;

  const isKnown = agent.revisions.includes(digest);
  const stateWithCard = withAgent(
    {
      ...state,
      cards: [...state.cards, { agentId: agent.id, digest, profile, text, searchTerms }],
    },
    {
      revisions: [...agent.revisions.filter((revision) => revision !== digest), digest],
      held:
        needsApproval && !isKnown
          ? [...agent.held, { digest, since: now, isRejected: false }]
          : agent.held,
    },
  );
  if (!attestation) return stateWithCard;
  return putAttestation(
    stateWithCard,
    isKnown || isOlderVersion(state, card) ? { ...attestation, isRollback: true } : attestation,
  );
}

/** Substitutes the last approved card for one pending approval, if their `addressHash` is equal. */
export function getServedCard(state: AgentState, digest: string): CardRecord | undefined {
  const card = getCardRecord(state, digest);
  if (!isPendingApproval(state.agent, digest)) return card;
  const approved = findCard(state, getLastApprovedRevision(state.agent));
  return approved?.profile.addressHash === card.profile.addressHash ? approved : undefined;
}

/** The served cards to which a lease, or an offline agent's last lease, adds capabilities. */
export function listExtendedCards(
  state: AgentState,
  extendCard = createCardExtender(state.agent),
): CardRecord[] {
  const { agent, cards } = state;
  if (!agent.capabilityReviews) return [];
  const servedCards = listCardUses(state).map(({ cardDigest, capabilities }) => {
    const card = capabilities && getServedCard(state, cardDigest);
    return card && extendCard(card, capabilities);
  });
  const lastNames = agent.departure?.lastCapabilities;
  const offlineCards = cards.map((card) => extendCard(card, lastNames));
  return deduplicate([...servedCards, ...offlineCards])
    .filter((card): card is CardRecord => card?.profile.declared !== undefined)
    .sort((a, b) => compareText(getCardKey(a), getCardKey(b)));
}

export function getDigestsInUse({
  agent,
  leases,
}: Pick<AgentState, 'agent' | 'leases'>): Set<string | undefined> {
  return new Set([
    ...listCardUses({ leases }).map(({ cardDigest }) => cardDigest),
    ...agent.held
      .filter(({ isRejected }) => !isRejected)
      .slice(-MAX_PENDING_CARDS)
      .map(({ digest }) => digest),
    getLastApprovedRevision(agent) ?? agent.revisions.at(-1),
  ]);
}

/** Removes unused cards, and the oldest unused revisions beyond `MAX_REVISIONS`. */
export function dropUnusedCards(state: AgentState): AgentState {
  const { agent, cards } = state;
  const usedDigests = getDigestsInUse(state);
  const firstRetainedIndex = agent.revisions.length - MAX_REVISIONS;
  const rejected = agent.held.filter(({ isRejected }) => isRejected).slice(-MAX_REJECTED_CARDS);
  const isUsed = ({ digest }: { digest: string }): boolean => usedDigests.has(digest);
  return withAgent(
    { ...state, cards: cards.every(isUsed) ? cards : cards.filter(isUsed) },
    {
      // A digest removed from `held` must leave `revisions` too, or it would count as approved.
      revisions: agent.revisions.filter(
        (digest, index) =>
          usedDigests.has(digest) ||
          (index >= firstRetainedIndex && !isPendingApproval(agent, digest)),
      ),
      held: agent.held.filter((card) => isUsed(card) || rejected.includes(card)),
      attestations: agent.attestations.filter(isUsed),
    },
  );
}

/** Approves the card, the declared capabilities, or both, that `digest` identifies. */
export function approveCard(state: AgentState, digest: string | undefined): AgentState {
  const approvedDigest = requireUnapprovedDigest(state, digest);
  const held = state.agent.held.filter((card) => card.digest !== approvedDigest);
  return dropUnusedCards(setReviewStatus(withAgent(state, { held }), approvedDigest, 'approved'));
}

export function rejectCard(state: AgentState, digest: string | undefined): AgentState {
  const rejectedDigest = requireUnapprovedDigest(state, digest);
  const held = state.agent.held.map((card) =>
    card.digest === rejectedDigest ? { ...card, isRejected: true } : card,
  );
  return dropUnusedCards(setReviewStatus(withAgent(state, { held }), rejectedDigest, 'rejected'));
}

/** Without `digest`, exactly one card or capability review must be pending. */
function requireUnapprovedDigest(state: AgentState, digest: string | undefined): string {
  const { id, held, capabilityReviews } = state.agent;
  const candidates = digest
    ? [...held, ...(capabilityReviews ?? []).filter(({ status }) => status !== 'approved')].filter(
        (candidate) => candidate.digest === digest,
      )
    : [...held.filter(({ isRejected }) => !isRejected), ...listPendingReviews(state)];
  const [match, secondMatch] = new Set(candidates.map((candidate) => candidate.digest));
  if (!match)
    throw new Problem('not_found', `"${id}" has no matching card pending approval.`, {
      field: 'digest',
    });
  if (secondMatch)
    throw new Problem(
      'invalid_request',
      `"${id}" has several cards pending approval. Specify one with "digest".`,
      { field: 'digest' },
    );
  return match;
}

function isOlderVersion(state: AgentState, { profile }: Card): boolean {
  const approvedCard = findCard(state, getLastApprovedRevision(state.agent));
  const [version, approvedVersion] = [
    coerce(profile.version),
    coerce(approvedCard?.profile.version),
  ];
  return version !== null && approvedVersion !== null && lt(version, approvedVersion);
}
