import { quote } from '../common/text.js';
import type { CardRecord, InstanceRecord } from '../domain/agents/agent.js';
import { getCardScope, identifyCard } from '../domain/agents/identity.js';
import { toEndpointUrl } from '../domain/cards/urls.js';
import {
  describeFetchFailures,
  type CardFetchFailure,
  type FoundCard,
} from '../platform/outbound/card-fetcher.js';
import { createFailure, createThrottledOutcome, type ProbeOutcome } from './probe-outcome.js';

const GONE_STATUSES = new Set([400, 404, 410]);
/** With these, the server responded or was not asked, so the failure is no sign of an outage. */
const NO_CARD_REASONS = new Set<CardFetchFailure['reason']>([
  'not_a_card',
  'reply_too_large',
  'bad_redirect',
  'egress_forbidden',
]);

/** What a card fetch shows about the agent at an endpoint. */
export type CardEvidence =
  | { kind: 'own' | 'absent' }
  | { kind: 'other' | 'gone' | 'error' | 'throttled'; outcome: ProbeOutcome };

export interface ExpectedAgent {
  instance: Pick<InstanceRecord, 'url' | 'tenant' | 'servedName'>;
  cards: readonly Pick<CardRecord, 'profile'>[];
}

export const OWN_CARD: CardEvidence = { kind: 'own' };
export const NO_CARD: CardEvidence = { kind: 'absent' };
export const CARD_SERVED: ProbeOutcome = {
  passed: true,
  reason: 'card_served',
  message: 'The agent served its card.',
};

/** Evaluates a fetch of the URL, at the endpoint, that the instance's card was registered from. */
export function evaluateRegisteredCard(
  result: FoundCard | CardFetchFailure,
  { instance, cards }: ExpectedAgent,
): CardEvidence {
  if ('card' in result) {
    const identity = identifyCard(result.card.profile, cards, instance.servedName);
    if (identity === 'other') return createWrongAgentEvidence(result);
    return identity === 'unknown' ? NO_CARD : OWN_CARD;
  }
  if (result.reason === 'not_modified') return OWN_CARD;
  const isGone =
    GONE_STATUSES.has(result.status ?? 0) &&
    result.url.origin === toEndpointUrl(instance.url).origin;
  return isGone
    ? { kind: 'gone', outcome: createFailure('card_not_found', describeFetchFailures([result])) }
    : evaluateFetchFailure(result);
}

/** Evaluates a fetch of a standard card location of the endpoint. */
export function evaluateDiscoveredCard(
  result: FoundCard | CardFetchFailure,
  { instance, cards }: ExpectedAgent,
): CardEvidence {
  if ('reason' in result) return evaluateFetchFailure(result);
  const identity = identifyCard(result.card.profile, cards, instance.servedName);
  const scope = getCardScope(result.card, result.url, instance);
  if (identity === 'same' && scope !== 'elsewhere') return OWN_CARD;
  const isAtEndpoint = scope === 'endpoint' || scope === 'prefixed';
  return identity === 'other' && isAtEndpoint ? createWrongAgentEvidence(result) : NO_CARD;
}

/** The outcome of a `card` probe that found no card. `failures` is in the order of the requests. */
export function evaluateCardProbeFailures(
  failures: [CardFetchFailure, ...CardFetchFailure[]],
): ProbeOutcome {
  const throttled = failures.find(({ status }) => status === 429);
  if (throttled) return createThrottledOutcome(throttled.headers ?? {});
  const [{ reason, status }] = failures;
  const message = describeFetchFailures(failures);
  if (status === undefined) return createFailure(reason, message);
  return createFailure(GONE_STATUSES.has(status) ? 'card_not_found' : `http_${status}`, message);
}

/** The outcome of a probe whose request had `outcome`, which is a pass or is undecided. */
export function applyCardEvidence(outcome: ProbeOutcome, evidence: CardEvidence): ProbeOutcome {
  switch (evidence.kind) {
    case 'other':
    case 'gone':
      return evidence.outcome;
    case 'error':
    case 'throttled':
      return outcome.isUndecided ? evidence.outcome : outcome;
    case 'own':
      return outcome.isUndecided ? CARD_SERVED : outcome;
    case 'absent':
      return outcome;
  }
}

/** True if `evidence` fails a probe whatever the response to its request. */
export function isDisproof(evidence: CardEvidence | undefined): boolean {
  return evidence?.kind === 'other' || evidence?.kind === 'gone';
}

function evaluateFetchFailure(failure: CardFetchFailure): CardEvidence {
  const { reason, status, headers = {} } = failure;
  if (status === 429) return { kind: 'throttled', outcome: createThrottledOutcome(headers) };
  // 501 means that the server has no handler for GET.
  if (status ? status < 500 || status === 501 : NO_CARD_REASONS.has(reason)) return NO_CARD;
  const outcome = createFailure(
    status ? `http_${status}` : reason,
    describeFetchFailures([failure]),
  );
  return { kind: 'error', outcome };
}

function createWrongAgentEvidence(found: FoundCard): CardEvidence {
  return { kind: 'other', outcome: createFailure('wrong_agent', describeServedCard(found)) };
}

export function describeServedCard({ card, url }: FoundCard): string {
  return `${url.origin}${url.pathname} serves the card of ${quote(card.profile.name)}.`;
}
