import { Problem } from '../../common/problem.js';
import { sha256 } from '../../common/text.js';
import { withDeclaredCapabilities } from '../cards/declared-capabilities.js';
import { toCapabilityKey } from '../cards/names.js';
import {
  isPendingApproval,
  MAX_REVISIONS,
  withAgent,
  type AgentRecord,
  type AgentState,
  type CapabilityReview,
  type CardRecord,
  type Timestamp,
} from './agent.js';

type DeclaredNames = readonly string[] | null | undefined;

/**
 * Records a review of the declared capabilities of `card` that have none yet. A name is approved
 * for one card, as it would be if the card contained it.
 */
export function addCapabilityReview(
  state: AgentState,
  card: Pick<CardRecord, 'digest' | 'profile'>,
  needsApproval: boolean,
  now: Timestamp,
): AgentState {
  if (!card.profile.declared) return state;
  const { agent } = state;
  const reviews = agent.capabilityReviews ?? [];
  const reviewedKeys = getKeysByStatus(agent, card.digest, ['approved', 'pending']);
  const capabilities = card.profile.declared.keys.filter((key) => !reviewedKeys.has(key)).sort();
  if (capabilities.length === 0) return state;
  assertNotRejected(agent, card.digest, capabilities);

  // The names that arrive with a pending card share its digest, so that one decision covers both.
  // Later names get their own, so that approving a reviewed digest never approves anything else.
  const arrivedWithCard =
    agent.held.some(({ digest, since }) => digest === card.digest && since === now) &&
    !reviews.some(({ digest }) => digest === card.digest);
  const review: CapabilityReview = {
    digest: arrivedWithCard ? card.digest : sha256([card.digest, ...capabilities].join(' ')),
    cardDigest: card.digest,
    capabilities,
    status: needsApproval ? 'pending' : 'approved',
    since: now,
  };
  return withAgent(state, { capabilityReviews: dropUnusedReviews(state, [...reviews, review]) });
}

/** Sets the status of the review with `digest`, if there is one. */
export function setReviewStatus(
  state: AgentState,
  digest: string,
  status: CapabilityReview['status'],
): AgentState {
  const capabilityReviews = state.agent.capabilityReviews?.map((review) =>
    review.digest === digest ? { ...review, status } : review,
  );
  return capabilityReviews ? withAgent(state, { capabilityReviews }) : state;
}

/** Excludes the reviews of a card that was rejected, or is no longer in use. */
export function listPendingReviews({ agent, cards }: AgentState): CapabilityReview[] {
  return (agent.capabilityReviews ?? []).filter(
    ({ status, cardDigest }) =>
      status === 'pending' &&
      cards.some(({ digest }) => digest === cardDigest) &&
      !agent.held.some(({ digest, isRejected }) => isRejected && digest === cardDigest),
  );
}

/** The keys of `names` that an admin has not approved for the card with `cardDigest`. */
export function listUnapprovedKeys(
  agent: AgentRecord,
  cardDigest: string,
  names: DeclaredNames,
): string[] {
  if (!names || isPendingApproval(agent, cardDigest)) return [];
  const unapprovedKeys = getKeysByStatus(agent, cardDigest, ['pending', 'rejected']);
  const approvedKeys = getKeysByStatus(agent, cardDigest, ['approved']);
  return [
    ...new Set(names.map(toCapabilityKey)).intersection(unapprovedKeys).difference(approvedKeys),
  ];
}

export type CardExtender = (card: CardRecord, names: DeclaredNames) => CardRecord;

/**
 * Returns a function that adds the approved ones of `names` to a card. It is memoised, so that
 * equal results are one object: the one in `knownCards`, if there is one.
 */
export function createCardExtender(
  agent: AgentRecord,
  knownCards: readonly CardRecord[] = [],
): CardExtender {
  if (!agent.capabilityReviews) return (card) => card;
  const cardByKey = new Map(
    knownCards.filter(({ profile }) => profile.declared).map((card) => [getCardKey(card), card]),
  );
  const cardByArguments = new Map<string, CardRecord>();
  return (card, names) => {
    if (!names) return card;
    return cardByArguments.getOrInsertComputed(card.digest + JSON.stringify(names), () => {
      const approvedKeys = getKeysByStatus(agent, card.digest, ['approved']);
      const extended = withDeclaredCapabilities(card, names, (key) => approvedKeys.has(key));
      return cardByKey.getOrInsert(getCardKey(extended), extended);
    });
  };
}

/** Equal for two cards of an agent only if their text and declared capabilities are equal. */
export function getCardKey({ digest, profile: { declared } }: CardRecord): string {
  return declared ? digest + JSON.stringify(declared.names) : digest;
}

function getKeysByStatus(
  { capabilityReviews }: AgentRecord,
  cardDigest: string,
  statuses: CapabilityReview['status'][],
): Set<string> {
  return new Set(
    capabilityReviews
      ?.filter((review) => review.cardDigest === cardDigest && statuses.includes(review.status))
      .flatMap(({ capabilities }) => capabilities),
  );
}

/** A subset of a rejected list may be submitted again, since the admin may object to one name. */
function assertNotRejected(agent: AgentRecord, cardDigest: string, keys: string[]): void {
  const rejected = agent.capabilityReviews?.find(
    (review) =>
      review.status === 'rejected' &&
      review.cardDigest === cardDigest &&
      new Set(review.capabilities).isSubsetOf(new Set(keys)),
  );
  if (!rejected) return;
  const detail = `An admin has rejected these capabilities for this card: ${rejected.capabilities.join(', ')}. Register with a "capabilities" option that omits them.`;
  throw new Problem('card_rejected', detail, { field: 'capabilities' });
}

/** Retains the reviews of current revisions that are recent, or cover a name that a lease has. */
function dropUnusedReviews(
  { agent, leases }: AgentState,
  reviews: CapabilityReview[],
): CapabilityReview[] {
  const usedNames = new Set(leases.flatMap(({ capabilities }) => capabilities ?? []));
  const usedKeys = new Set(usedNames.values().map(toCapabilityKey));
  return reviews
    .filter(({ cardDigest }) => agent.revisions.includes(cardDigest))
    .filter(
      ({ capabilities }, index, { length }) =>
        index >= length - MAX_REVISIONS || capabilities.some((key) => usedKeys.has(key)),
    );
}
