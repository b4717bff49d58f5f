import type { CredentialStore, IndexedCredential } from './credential-store.js';
import type { OAuthClient } from './credential.js';
import { OutboundError } from './outbound-error.js';
import type { OutboundRequest, OutboundResponse, SendRequest } from './outbound-request.js';
import { TokenCache } from './token-cache.js';
import { requestAccessToken } from './token-endpoint.js';

const GRPC_PERMISSION_DENIED = '7';
const GRPC_UNAUTHENTICATED = '16';

/** Resolves a request's `onBehalfOf` to a `credential`, with an access token if it has `oauth`. */
export class RequestAuthorizer {
  /** A replaced credential has another `oauth` object, so it never gets its predecessor's token. */
  private readonly tokenCaches = new WeakMap<OAuthClient, TokenCache>();

  constructor(
    private readonly store: CredentialStore,
    private readonly sendTokenRequest: SendRequest,
  ) {}

  /** Calls `send` with a request whose `credential`, if any, is for the origin of its `url`. */
  sendAuthorized(request: OutboundRequest, send: SendRequest): Promise<OutboundResponse> {
    const { url, onBehalfOf, namespace, credential } = request;
    const stored =
      onBehalfOf === undefined || credential
        ? undefined
        : this.store.find(onBehalfOf, url.origin, namespace);
    if (!stored) return send(request);
    if (!stored.oauth) return send(withCredential(request, stored));
    return this.sendWithToken(request, stored, this.getTokenCache(stored, stored.oauth), send);
  }

  /** The wait for a token has its own timeout, so a slow provider cannot cause an agent's. */
  private async sendWithToken(
    request: OutboundRequest,
    stored: IndexedCredential,
    tokens: TokenCache,
    send: SendRequest,
  ): Promise<OutboundResponse> {
    const result = await tokens.getToken(request.timeoutMs);
    if ('failure' in result) return sendWithoutToken(request, stored, result.failure, send);

    const response = await send(withCredential(request, stored, result.token));
    // After a cross-origin redirect, the server that responded did not receive the token.
    if (!isUnauthenticated(response) || response.url.origin !== request.url.origin) return response;
    const newToken = await tokens.replaceToken(result.token, request.timeoutMs);
    return newToken ? send(withCredential(request, stored, newToken)) : response;
  }

  private getTokenCache({ id, namespace }: IndexedCredential, client: OAuthClient): TokenCache {
    const requestToken = (): ReturnType<typeof requestAccessToken> =>
      requestAccessToken(
        this.sendTokenRequest,
        client,
        this.store.getTokenEndpointTls(client, namespace),
      );
    return this.tokenCaches.getOrInsertComputed(
      client,
      () => new TokenCache(requestToken, (failure) => this.store.emit('tokenStatus', id, failure)),
    );
  }
}

/**
 * The request is still sent, so that a stopped agent is detected during an outage of the provider.
 * A response that the missing token can explain fails with `token_unavailable`.
 */
async function sendWithoutToken(
  request: OutboundRequest,
  stored: IndexedCredential,
  failure: string,
  send: SendRequest,
): Promise<OutboundResponse> {
  const response = await send({ ...withCredential(request, stored), followRedirects: false });
  if (!mayRequireToken(response)) return response;
  throw new OutboundError(
    'token_unavailable',
    `the credential "${stored.id}" has no access token: ${failure}`,
  );
}

/** Narrows a pattern to the request's origin, so that a redirect to another host drops it. */
function withCredential(
  request: OutboundRequest,
  { headers, ca, cert, key }: IndexedCredential,
  token?: string,
): OutboundRequest {
  const allHeaders = token ? { ...headers, authorization: `Bearer ${token}` } : headers;
  return {
    ...request,
    credential: { origin: request.url.origin, headers: allHeaders, ca, cert, key },
  };
}

function isUnauthenticated({ status, headers }: OutboundResponse): boolean {
  return status === 401 || headers['grpc-status'] === GRPC_UNAUTHENTICATED;
}

/** Besides 401 and 403, gateways answer an anonymous request with a redirect, 400 or 404. */
function mayRequireToken(response: OutboundResponse): boolean {
  const { status, headers } = response;
  return (
    (status >= 300 && status < 500 && status !== 304 && status !== 429) ||
    isUnauthenticated(response) ||
    headers['grpc-status'] === GRPC_PERMISSION_DENIED
  );
}
