import type { z } from 'zod';
import { CATALOG_TYPE } from '../../domain/ard/vocabulary.js';
import type { Card } from '../../domain/cards/card.js';
import { MAX_CARD_BYTES } from '../../domain/cards/limits.js';
import { readCardFileOffloaded } from '../../domain/cards/read-card.js';
import { OPERATOR } from '../../platform/outbound/credential.js';
import { fetchAndRead, fetchJson, type FetchOptions } from '../../platform/outbound/fetch-json.js';
import type { OutboundClient } from '../../platform/outbound/outbound-client.js';
import type {
  OutboundRequest,
  OutboundResponse,
} from '../../platform/outbound/outbound-request.js';

const MAX_CATALOG_BYTES = 20 * 1024 * 1024;
const TIMEOUT_MS = 10_000;
const ACCEPT_HEADER = `${CATALOG_TYPE}, application/json, text/html;q=0.5, */*;q=0.1`;

/** The HTTP client for one source. */
export class SourceHttp {
  constructor(
    private readonly outbound: OutboundClient,
    readonly base: URL,
    private readonly namespace: string,
  ) {}

  getJson<Schema extends z.ZodType>(
    url: URL,
    schema: Schema,
    options?: FetchOptions,
  ): Promise<z.output<Schema>> {
    return fetchJson(this.outbound, url, schema, {
      ...this.getFetchOptions(url, MAX_CATALOG_BYTES),
      ...options,
    });
  }

  /** Follows redirects, and returns a response of any status. */
  getResponse(url: URL): Promise<OutboundResponse> {
    return this.outbound.request({
      ...this.getFetchOptions(url, MAX_CATALOG_BYTES),
      url,
      headers: { accept: ACCEPT_HEADER },
      followRedirects: true,
    });
  }

  getCard(url: URL, headers: FetchOptions['headers']): Promise<Card> {
    return fetchAndRead(this.outbound, url, ({ body }) => readCardFileOffloaded(body, 'json'), {
      ...this.getFetchOptions(url, MAX_CARD_BYTES),
      headers,
    });
  }

  private getFetchOptions(url: URL, maxBytes: number): Omit<OutboundRequest, 'url'> {
    // Credentials are sent only to `base.origin`, which an admin configured.
    return {
      maxBytes,
      timeoutMs: TIMEOUT_MS,
      onBehalfOf: url.origin === this.base.origin ? OPERATOR : undefined,
      namespace: this.namespace,
    };
  }
}
