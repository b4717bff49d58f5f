import { z } from 'zod';
import { getErrorMessage } from '../../common/problem.js';
import type { TlsMaterial } from '../../common/tls-material.js';
import type { OAuthClient } from './credential.js';
import type { OutboundRequest, OutboundResponse, SendRequest } from './outbound-request.js';

const TIMEOUT_MS = 5000;
const MAX_RESPONSE_BYTES = 64 * 1024;
/** Applies if the response has no valid `expires_in`. */
const DEFAULT_LIFETIME_SECONDS = 300;

/** RFC 6749, section 5.1. Entra's v1 endpoint sends `expires_in` as a string. */
const tokenResponseSchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  token_type: z
    .string()
    .regex(/^bearer/i)
    .optional(),
  expires_in: z.coerce.number().positive().catch(DEFAULT_LIFETIME_SECONDS),
});

/** Only standard codes are reported: free text from the provider may repeat the client secret. */
const errorResponseSchema = z.object({
  error: z.enum([
    'access_denied',
    'invalid_client',
    'invalid_grant',
    'invalid_request',
    'invalid_resource',
    'invalid_scope',
    'invalid_target',
    'server_error',
    'temporarily_unavailable',
    'unauthorized_client',
    'unsupported_grant_type',
  ]),
});

export interface AccessToken {
  value: string;
  lifetimeMs: number;
}

/**
 * Runs the client credentials grant (RFC 6749, section 4.4). It follows no redirect. An error
 * message has the token URL without its query string, and never the secret.
 */
export async function requestAccessToken(
  send: SendRequest,
  client: OAuthClient,
  tls: TlsMaterial,
): Promise<AccessToken> {
  const request = buildTokenRequest(client, tls);
  try {
    return readTokenResponse(await send(request));
  } catch (error) {
    const { origin, pathname } = request.url;
    throw new Error(`${origin}${pathname}: ${getErrorMessage(error)}`, { cause: error });
  }
}

function buildTokenRequest(client: OAuthClient, tls: TlsMaterial): OutboundRequest {
  const { clientId, clientSecret, scopes, audience, resource } = client;
  const url = new URL(client.tokenUrl);
  const usesBasicAuth = client.authMethod === 'client_secret_basic';
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    ...(scopes.length > 0 && { scope: scopes.join(' ') }),
    ...(audience && { audience }),
    ...(resource && { resource }),
    ...(!usesBasicAuth && { client_id: clientId, client_secret: clientSecret }),
  });
  // RFC 6749, section 2.3.1: both parts are URL-encoded before the Base64 encoding.
  const userPass = [clientId, clientSecret].map(encodeURIComponent).join(':');
  return {
    url,
    body: String(form),
    headers: {
      accept: 'application/json',
      'content-type': 'application/x-www-form-urlencoded',
      ...(usesBasicAuth && { authorization: `Basic ${btoa(userPass)}` }),
    },
    credential: { origin: url.origin, ...tls },
    timeoutMs: TIMEOUT_MS,
    maxBytes: MAX_RESPONSE_BYTES,
  };
}

function readTokenResponse({ status, body }: OutboundResponse): AccessToken {
  const json = parseJsonOrUndefined(body);
  const token = status === 200 && tokenResponseSchema.safeParse(json).data;
  if (token) return { value: token.access_token, lifetimeMs: token.expires_in * 1000 };
  const code = errorResponseSchema.safeParse(json).data?.error;
  if (code) throw new Error(`HTTP ${status} (${code})`);
  throw new Error(status === 200 ? 'the response has no bearer token' : `HTTP ${status}`);
}

/** The message of a syntax error quotes the body, which may contain a token. */
function parseJsonOrUndefined(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}
