import { withoutBrackets } from '../../common/networks.js';
import { MAX_URL_LENGTH } from './limits.js';

const WELL_KNOWN_PATHS = ['.well-known/agent-card.json', '.well-known/agent.json'];
/** Where the REST binding of A2A 0.3 serves the card. Some platforms serve it nowhere else. */
const REST_CARD_PATH = 'v1/card';
const HOST_AND_PORT = /^(?:\[[\da-f:.]+\]|[\w.-]+):\d{1,5}$/i;
/** Stricter than the URL parser, which accepts `{host}` and `$HOST`. */
const HOST = /^(?:\[[\da-f:]+\]|(?=.{1,253}$)[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)$/;
const CARD_FILE = /\.(json|ya?ml)$/i;
/** The conventional paths of a card, relative to its agent's base URL. */
const CARD_SUFFIX =
  /(?<=\/)(?:\.well-known\/.*|(?:v1\/card|(?:agent[-_]?)?card)\/?|(?:agent|(?:agent[-_]?)?card)\.(?:json|ya?ml))$/i;

export interface HostAndPort {
  /** An IPv6 address has no brackets. */
  host: string;
  port: number;
}

/** Returns the URL without its fragment, or an error message that follows the field name. */
export function parseHttpUrl(text: string, base?: URL): URL | string {
  if (text.length > MAX_URL_LENGTH) return `is longer than ${MAX_URL_LENGTH} characters`;
  // With `base`, nearly any text would parse, including placeholders such as "dynamic".
  const url = URL.parse(text, /^\.{0,2}\//.test(text) ? base?.href : undefined);
  if (!url || !/^https?:$/.test(url.protocol)) return 'is not an absolute http or https URL';
  if (url.username || url.password) return 'must not contain a user name or password';
  if (!HOST.test(url.hostname) || url.port === '0') return 'has no valid host and port';
  // The setter parses the URL again.
  if (url.href.includes('#')) url.hash = '';
  return url;
}

/** gRPC endpoints may be a bare `host:port`. */
export function isBareAddress(endpoint: string): boolean {
  return HOST_AND_PORT.test(endpoint);
}

/** Converts a stored `endpoint` to a URL. A bare address uses TLS only if its port is 443. */
export function toEndpointUrl(endpoint: string): URL {
  return new URL(withScheme(endpoint));
}

export function withScheme(endpoint: string): string {
  if (!isBareAddress(endpoint)) return endpoint;
  return `${endpoint.endsWith(':443') ? 'https' : 'http'}://${endpoint}`;
}

export function getHostAndPort(url: URL): HostAndPort {
  const port = Number(url.port) || (url.protocol === 'https:' ? 443 : 80);
  return { host: withoutBrackets(url.hostname), port };
}

/** True if `url` is the URL of a card, and so is not an agent's base URL. */
export function isCardUrl({ pathname }: URL): boolean {
  return CARD_FILE.test(pathname) || pathname.endsWith(`/${REST_CARD_PATH}`);
}

/** True if the path of `url` ends in one at which A2A has an agent serve its own card. */
export function isStandardCardUrl({ pathname }: URL): boolean {
  return [...WELL_KNOWN_PATHS, REST_CARD_PATH].some((path) => pathname.endsWith(`/${path}`));
}

/**
 * Returns the card URLs to try, in order. `url` is the exact card URL or a base URL. Each has the
 * query of `url`, which may select one of several agents or deployments.
 */
export function getCardUrlCandidates(url: URL): URL[] {
  if (isCardUrl(url)) return [url];
  const nestedUrls = [...WELL_KNOWN_PATHS, REST_CARD_PATH].map((path) =>
    appendPath(url, path + url.search),
  );
  return url.search ? [url, ...nestedUrls] : [...nestedUrls, url];
}

/** The card of an endpoint such as `/a2a` is usually at its origin, not under its path. */
export function getOriginCardUrls(url: URL): URL[] {
  if (url.pathname === '/') return [];
  return WELL_KNOWN_PATHS.map((path) => withPath(url, `/${path}${url.search}`));
}

/** The base URL, without a query, of the agent that serves its card at `cardUrl`. */
export function getAgentBaseUrl(cardUrl: URL): URL {
  const path = cardUrl.pathname.replace(CARD_SUFFIX, '');
  return CARD_FILE.test(path) ? new URL('.', cardUrl) : withPath(cardUrl, path);
}

/**
 * The path, with a trailing slash, under which the agent with `cardUrl` is served. The directory of
 * a file such as `/cards/billing.json` is no such path.
 */
export function getPathPrefix(cardUrl: URL): string {
  const path = cardUrl.pathname.replace(CARD_SUFFIX, '');
  return CARD_FILE.test(path) ? '/' : path.replace(/\/?$/, '/');
}

/** Appends `path` to the path of `url`, with or without a trailing slash. */
export function appendPath(url: URL, path: string): URL {
  return withPath(url, `${url.pathname.replace(/\/$/, '')}/${path}`);
}

function withPath(url: URL, path: string): URL {
  return new URL(url.origin + path);
}
