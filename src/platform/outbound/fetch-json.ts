import type { JSONWebKeySet } from 'jose';
import { z } from 'zod';
import { parseDocument } from '../../domain/cards/document.js';
import { getErrorMessage } from '../../common/problem.js';
import { validate } from '../http/validation.js';
import type { OutboundClient } from './outbound-client.js';
import type { OutboundResponse, OutboundRequest } from './outbound-request.js';

export type FetchOptions = Partial<Omit<OutboundRequest, 'url'>>;

const DEFAULT_OPTIONS = { timeoutMs: 5000, maxBytes: 256 * 1024, followRedirects: true };
/** A Kubernetes API server serves its keys only as application/jwk-set+json. */
const ACCEPT_HEADER = 'application/json, application/jwk-set+json, */*;q=0.1';
const MAX_KEYS = 200;

const keySetSchema = z.object({ keys: z.array(z.looseObject({ kty: z.string() })).max(MAX_KEYS) });

export function fetchKeySet(
  outbound: OutboundClient,
  url: URL,
  options: FetchOptions,
): Promise<JSONWebKeySet> {
  return fetchJson(outbound, url, keySetSchema, options);
}

export function fetchJson<Schema extends z.ZodType>(
  outbound: OutboundClient,
  url: URL,
  schema: Schema,
  options?: FetchOptions,
): Promise<z.output<Schema>> {
  const readResponse = ({ body }: OutboundResponse): z.output<Schema> =>
    validate(schema, parseDocument(body, 'json').value);
  return fetchAndRead(outbound, url, readResponse, options);
}

/**
 * Passes a 200 response to `readResponse`. Every error message includes `url`, without its query
 * string.
 */
export async function fetchAndRead<T>(
  outbound: OutboundClient,
  url: URL,
  readResponse: (response: OutboundResponse) => T | Promise<T>,
  options: FetchOptions = {},
): Promise<T> {
  try {
    const headers = { accept: ACCEPT_HEADER, ...options.headers };
    const response = await outbound.request({ ...DEFAULT_OPTIONS, ...options, url, headers });
    if (response.status !== 200) throw new Error(`HTTP ${response.status}`);
    return await readResponse(response);
  } catch (error) {
    throw new Error(`${url.origin}${url.pathname}: ${getErrorMessage(error)}`, { cause: error });
  }
}
