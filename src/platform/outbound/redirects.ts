import { parseHttpUrl } from '../../domain/cards/urls.js';
import { OutboundError } from './outbound-error.js';
import type { OutboundRequest } from './outbound-request.js';
import type { ResponseHead, TransportRequest } from './transport.js';

const SECRET_HEADER = /^(authorization|proxy-authorization|cookie)$/i;

/** Returns the Location header if the response is a redirect that the request follows. */
export function getRedirectLocation(
  { followRedirects, body }: Pick<TransportRequest, 'followRedirects' | 'body'>,
  { status, headers: { location } }: ResponseHead,
): string | undefined {
  // 301, 302 and 303 would turn a POST into a GET.
  const followedStatuses = body === undefined ? [301, 302, 303, 307, 308] : [307, 308];
  const isFollowed = followRedirects && followedStatuses.includes(status);
  return isFollowed && typeof location === 'string' ? location : undefined;
}

/** True if a response is complete without its body. */
export function isBodyIgnored(
  request: Pick<TransportRequest, 'followRedirects' | 'body' | 'maxBytes'>,
  head: ResponseHead,
): boolean {
  return request.maxBytes === 0 || getRedirectLocation(request, head) !== undefined;
}

export function resolveRedirectTarget(from: URL, location: string): URL {
  const target = parseHttpUrl(URL.parse(location, from.href)?.href ?? '');
  if (typeof target === 'string')
    throw new OutboundError('bad_redirect', `the redirect's target ${target}`);
  if (from.protocol === 'https:' && target.protocol === 'http:') {
    throw new OutboundError('bad_redirect', 'the redirect leads from https to http');
  }
  return target;
}

/**
 * A cross-origin redirect permanently removes the credential and the secret headers. If a redirect
 * back to the first origin restored them, a third party would choose the path that they are sent
 * to.
 */
export function buildRedirectRequest(request: OutboundRequest, url: URL): OutboundRequest {
  if (url.origin === request.url.origin) return { ...request, url };
  const { body, timeoutMs, maxBytes, followRedirects } = request;
  const headers = Object.fromEntries(
    Object.entries(request.headers ?? {}).filter(([name]) => !SECRET_HEADER.test(name)),
  );
  return { url, body, headers, timeoutMs, maxBytes, followRedirects };
}
