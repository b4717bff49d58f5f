import type { Card } from './card.js';
import { parseJson } from './document.js';
import { resolveEndpoint } from './endpoint.js';
import { Field } from './field.js';
import {
  appendPath,
  getCardUrlCandidates,
  getOriginCardUrls,
  isCardUrl,
  isStandardCardUrl,
  toEndpointUrl,
} from './urls.js';

/** A status page may have a `name` and a `url`, but has none of these members. */
const CARD_MEMBERS = ['skills', 'capabilities', 'supportedInterfaces', 'protocolVersion'];

export interface CardLocation {
  url: URL;
  /**
   * True for a location at the origin, which several agents may share. A card from there counts only
   * if `isCardForBaseUrl` is true.
   */
  isShared: boolean;
}

/** A document that a search fetched, but that is not the card for its base URL. */
interface RejectedDocument {
  url: URL;
  reason: 'not_a_card';
  message: string;
}

export interface CardSearch<Found, Failure> {
  fetchCard: (url: URL) => Promise<Found | Failure>;
  /** True if no other location should be tried after `failure`. */
  isFinalFailure?: (failure: Failure) => boolean;
  /** A non-empty subset of `listCardLocations(baseUrl)`, which is the default. */
  locations?: CardLocation[];
}

/**
 * Lists where a card may be served, in the order to try. `url` is an endpoint, a base URL or the
 * card's own URL. The clients have a copy, which `test/support/endpoint-cases.ts` checks.
 */
export function listCardLocations(url: URL): CardLocation[] {
  const sharedUrls = isCardUrl(url) ? [] : getOriginCardUrls(url);
  return [
    ...getCardUrlCandidates(url).map((ownUrl) => ({ url: ownUrl, isShared: false })),
    ...sharedUrls.map((sharedUrl) => ({ url: sharedUrl, isShared: true })),
  ];
}

/** Fetches each card location of `baseUrl` in order, until one returns the card for `baseUrl`. */
export async function searchCardLocations<Found extends { card: Card }, Failure extends object>(
  baseUrl: URL,
  { fetchCard, isFinalFailure, locations = listCardLocations(baseUrl) }: CardSearch<Found, Failure>,
): Promise<Found | { failures: [Failure | RejectedDocument, ...(Failure | RejectedDocument)[]] }> {
  const failures: (Failure | RejectedDocument)[] = [];
  for (const location of locations) {
    const result = await fetchCard(location.url);
    if (isFound<Found>(result)) {
      const message = getRejectionMessage(result.card, location, baseUrl);
      if (message === undefined) return result;
      failures.push({ url: location.url, reason: 'not_a_card', message });
    } else {
      failures.push(result);
      if (isFinalFailure?.(result)) break;
    }
  }
  return { failures: failures as [Failure, ...Failure[]] };
}

/**
 * The URL that the endpoint of `card` is derived from, if the request for `requestedUrl` ended at
 * `responseUrl`. A redirect to a standard location moves the agent, and one to a file moves only the
 * card. No redirect moves a signed card to another host, which would then have the card's trust.
 */
export function getCardSourceUrl(card: Card, requestedUrl: URL, responseUrl: URL): URL {
  const isMove =
    isStandardCardUrl(responseUrl) &&
    (!card.profile.signed || responseUrl.hostname === requestedUrl.hostname);
  return isMove
    ? new URL(responseUrl.origin + responseUrl.pathname + requestedUrl.search)
    : requestedUrl;
}

function isFound<Found extends { card: Card }>(result: object): result is Found {
  return 'card' in result;
}

function getRejectionMessage(
  card: Card,
  { url, isShared }: CardLocation,
  baseUrl: URL,
): string | undefined {
  if (isShared && !isCardForBaseUrl(card, url, baseUrl)) return 'The card is for another endpoint.';
  if (isCardUrl(url)) return undefined;
  const document = Field.createRoot(parseJson(card.text), []);
  return CARD_MEMBERS.some((name) => document.has(name))
    ? undefined
    : `The document is not a card: it has none of ${CARD_MEMBERS.join(', ')}.`;
}

/** True if the endpoint of `card`, which was served at `cardUrl`, is under the path of `baseUrl`. */
function isCardForBaseUrl(card: Card, cardUrl: URL, baseUrl: URL): boolean {
  const endpoint = toEndpointUrl(resolveEndpoint(card, { cardUrl }).url);
  return appendPath(endpoint, '').pathname.startsWith(appendPath(baseUrl, '').pathname);
}
