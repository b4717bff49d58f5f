import type { IncomingHttpHeaders } from 'node:http';
import { Injectable } from '@nestjs/common';
import type { Card } from '../../domain/cards/card.js';
import { MAX_CARD_BYTES } from '../../domain/cards/limits.js';
import {
  getCardSourceUrl,
  searchCardLocations,
  type CardLocation,
} from '../../domain/cards/locations.js';
import { readCardFileOffloaded } from '../../domain/cards/read-card.js';
import { isClientError } from '../../common/problem.js';
import { OutboundClient } from './outbound-client.js';
import { OutboundError, type OutboundFailure } from './outbound-error.js';
import type { OutboundRequest } from './outbound-request.js';

/** Without the version, a 1.0 agent with a compatibility layer serves its 0.3 card. */
const REQUEST_HEADERS = {
  accept: 'application/json, application/yaml;q=0.9, */*;q=0.1',
  'a2a-version': '1.0',
};
/** These failures do not depend on the path, so no other location on the host is tried. */
const HOST_LEVEL_FAILURES = new Set<CardFetchFailure['reason']>([
  'egress_forbidden',
  'host_not_found',
  'connection_refused',
  'tls_error',
  'timeout',
  'token_unavailable',
]);
const TRANSIENT_STATUSES = new Set([408, 429, 502, 503, 504]);

export type RequestOptions = Pick<
  OutboundRequest,
  'timeoutMs' | 'onBehalfOf' | 'namespace' | 'isPolling' | 'onDuration'
>;

export interface FoundCard {
  card: Card;
  /** The requested URL, before any redirect. */
  url: URL;
  /** The URL that the endpoint is derived from. It differs from `url` after some redirects. */
  sourceUrl: URL;
  /** The headers for a conditional request for the same card. */
  conditionalHeaders: Record<string, string>;
}

/** The reason why `url` returned no card. */
export interface CardFetchFailure {
  url: URL;
  reason: OutboundFailure | 'not_modified' | 'http_error' | 'not_a_card';
  message: string;
  /** Set if the response had a status other than 200. */
  status?: number;
  headers?: IncomingHttpHeaders;
}

export type CardSearchResult = FoundCard | { failures: [CardFetchFailure, ...CardFetchFailure[]] };

/** Fetches cards for registrations and for probes. */
@Injectable()
export class CardFetcher {
  constructor(private readonly outbound: OutboundClient) {}

  /** Tries each card location for `url`, an exact or a base URL, until one returns a card. */
  find(
    url: URL,
    { timeoutMs, ...options }: RequestOptions,
    locations?: CardLocation[],
  ): Promise<CardSearchResult> {
    const deadline = performance.now() + timeoutMs;
    return searchCardLocations<FoundCard, CardFetchFailure>(url, {
      locations,
      fetchCard: (cardUrl) =>
        this.fetch(cardUrl, {
          timeoutMs: Math.max(Math.round(deadline - performance.now()), 1),
          ...options,
        }),
      isFinalFailure: ({ reason }) => HOST_LEVEL_FAILURES.has(reason),
    });
  }

  async fetch(
    url: URL,
    options: RequestOptions,
    conditionalHeaders: FoundCard['conditionalHeaders'] = {},
  ): Promise<FoundCard | CardFetchFailure> {
    try {
      const {
        url: responseUrl,
        status,
        headers,
        body,
      } = await this.outbound.request({
        url,
        headers: { ...REQUEST_HEADERS, ...conditionalHeaders },
        ...options,
        maxBytes: MAX_CARD_BYTES,
        followRedirects: true,
      });
      if (status !== 200) {
        return {
          url,
          reason: status === 304 ? 'not_modified' : 'http_error',
          message: `HTTP ${status}`,
          status,
          headers,
        };
      }
      const card = await readCardFileOffloaded(body, headers['content-type']);
      const sourceUrl = getCardSourceUrl(card, url, responseUrl);
      return { url, sourceUrl, card, conditionalHeaders: getConditionalHeaders(headers) };
    } catch (error) {
      if (error instanceof OutboundError)
        return { url, reason: error.failure, message: error.message };
      if (isClientError(error)) return { url, reason: 'not_a_card', message: error.message };
      throw error;
    }
  }
}

export function describeFetchFailures(failures: CardFetchFailure[]): string {
  // Omits the query string, which may contain an API key.
  return failures.map(({ url, message }) => `${url.origin}${url.pathname}: ${message}`).join('; ');
}

/** True if a later request may succeed, as after a cold start. */
export function isTransientFailure({ reason, status = 0 }: CardFetchFailure): boolean {
  return reason === 'timeout' || reason === 'token_unavailable' || TRANSIENT_STATUSES.has(status);
}

function getConditionalHeaders({
  etag,
  'last-modified': lastModified,
}: IncomingHttpHeaders): FoundCard['conditionalHeaders'] {
  if (typeof etag === 'string') return { 'if-none-match': etag };
  return typeof lastModified === 'string' ? { 'if-modified-since': lastModified } : {};
}
