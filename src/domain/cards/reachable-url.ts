import { isLoopbackHost, isUnspecifiedHost } from '../../common/networks.js';
import { appendPath, getAgentBaseUrl, getHostAndPort, getPathPrefix } from './urls.js';

/**
 * An endpoint is visible to all readers, and the query of a card URL may contain an API key. So a
 * parameter is copied only if every word of its name is one of these, as in `api-version`.
 */
const SELECTOR_WORDS = new Set(
  `agent alias api app assistant branch channel deployment env environment graph id model name
   namespace org profile project qualifier region release rev revision service slot stage tag team
   tenant track v variant version workflow workspace`.split(/\s+/),
);
const WORD_BOUNDARY = /[-_.]|(?<=[a-z])(?=[A-Z])/;

/**
 * Returns the address at which clients reach `declaredUrl`, given that its card was served at
 * `cardUrl`. An agent behind a proxy knows neither its public host, its scheme nor its path prefix.
 * Returns `declaredUrl` itself if it needs no correction.
 */
export function getReachableUrl(declaredUrl: URL, binding: string, cardUrl: URL): URL {
  const { hostname, pathname, search } = declaredUrl;
  const isLocal = isLoopbackHost(hostname) || isUnspecifiedHost(hostname);
  if (isLocal && hostname !== cardUrl.hostname) {
    // gRPC has a port of its own, and no path.
    if (binding === 'GRPC') return withHostname(declaredUrl, cardUrl.hostname);
    const path = addPathPrefix(getPathPrefix(cardUrl), pathname);
    return withSelectors(new URL(cardUrl.origin + path + search), cardUrl);
  }
  if (binding === 'GRPC') return declaredUrl;
  const url = isBehindTlsProxy(declaredUrl, cardUrl)
    ? new URL(cardUrl.origin + pathname + search)
    : declaredUrl;
  // All deployments at one base URL may serve a card that declares the same URL.
  return cardUrl.search && isUnderBaseUrl(url, cardUrl) ? withSelectors(url, cardUrl) : url;
}

/** The endpoint of a card that declares no usable URL. */
export function getDefaultEndpointUrl(cardUrl: URL): URL {
  return withSelectors(getAgentBaseUrl(cardUrl), cardUrl);
}

/** The names of the query parameters of `cardUrl` that `url` has neither in its query nor its path. */
export function listOmittedParameters(url: URL, cardUrl: URL): string[] {
  const segments = url.pathname.split('/');
  return [...cardUrl.searchParams]
    .filter(([, value]) => value === '' || !segments.includes(encodeURIComponent(value)))
    .map(([name]) => name)
    .filter((name) => !url.searchParams.has(name));
}

function isUnderBaseUrl(url: URL, cardUrl: URL): boolean {
  return appendPath(url, '').href.startsWith(appendPath(getAgentBaseUrl(cardUrl), '').href);
}

/** A plain HTTP URL with any other port may be a second listener on the host. */
function isBehindTlsProxy(declaredUrl: URL, cardUrl: URL): boolean {
  return (
    cardUrl.protocol === 'https:' &&
    declaredUrl.protocol === 'http:' &&
    declaredUrl.hostname === cardUrl.hostname &&
    [80, getHostAndPort(cardUrl).port].includes(getHostAndPort(declaredUrl).port)
  );
}

/**
 * `prefix` starts and ends with a slash. Its last segments are not repeated if `path` starts with
 * them, since an agent that is mounted under a path declares that part itself.
 */
function addPathPrefix(prefix: string, path: string): string {
  let index = 0;
  while (!`${path}/`.startsWith(prefix.slice(index))) index = prefix.indexOf('/', index + 1);
  return prefix.slice(0, index) + path;
}

/** Adds the query parameters of `cardUrl` that select a deployment, such as `qualifier=prod`. */
function withSelectors(url: URL, cardUrl: URL): URL {
  const omittedNames = new Set(listOmittedParameters(url, cardUrl));
  const selectors = new URLSearchParams(
    [...cardUrl.searchParams].filter(([name]) => omittedNames.has(name) && isSelector(name)),
  );
  if (selectors.size === 0) return url;
  return new URL(
    `${url.origin}${url.pathname}${url.search ? `${url.search}&` : '?'}${selectors.toString()}`,
  );
}

function isSelector(name: string): boolean {
  return name.split(WORD_BOUNDARY).every((word) => SELECTOR_WORDS.has(word.toLowerCase()));
}

function withHostname(url: URL, hostname: string): URL {
  return Object.assign(new URL(url), { hostname });
}
