import { isUnspecifiedHost, withBrackets } from '../../common/networks.js';
import { Problem, type Warning } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import type { Card, DeclaredInterface, Protocol } from './card.js';
import { MAX_INDEXED_NAME } from './limits.js';
import { getDefaultEndpointUrl, getReachableUrl, listOmittedParameters } from './reachable-url.js';
import {
  getAgentBaseUrl,
  toEndpointUrl,
  getHostAndPort,
  isBareAddress,
  parseHttpUrl,
  withScheme,
  appendPath,
} from './urls.js';

export interface Endpoint {
  /** A normalised URL, or `host:port` for gRPC. */
  url: string;
  tenant: string;
  /** Every protocol that the card declares at `url`, the preferred first. */
  protocols: [Protocol, ...Protocol[]];
  warnings: Warning[];
}

interface EndpointSources {
  /** The registration's `endpoint` option. */
  endpoint?: string;
  /** The URL that the card was fetched from, by the registry or by the registrant. */
  cardUrl?: URL;
}

/**
 * The only rule for an instance's endpoint: the sidecar and the clients leave it to the registry.
 * Uses the first available of `endpoint`, a usable interface URL, and the base of `cardUrl`.
 */
export function resolveEndpoint(card: Card, sources: EndpointSources): Endpoint {
  if (sources.endpoint !== undefined) return resolveEndpointOption(card, sources.endpoint);
  // A process can fetch its own card from a wildcard address, which no other host can connect to.
  const cardUrl =
    sources.cardUrl && !isUnspecifiedHost(sources.cardUrl.hostname) ? sources.cardUrl : undefined;

  const warnings: Warning[] = [];
  for (const declared of card.interfaces) {
    const declaredUrl = parseEndpoint(declared.url, declared.binding, cardUrl);
    if (typeof declaredUrl === 'string') {
      if (declared.url) warnings.push(createUnusableUrlWarning(declared, declaredUrl));
      continue;
    }
    const url = cardUrl ? getReachableUrl(declaredUrl, declared.binding, cardUrl) : declaredUrl;
    const endpointUrl = formatEndpointUrl(url, declared.url);
    if (url !== declaredUrl) {
      const message = `The card declares ${formatEndpointUrl(declaredUrl, declared.url)}, which is not where it was fetched from, so the endpoint is ${endpointUrl}.`;
      warnings.push({ code: 'endpoint_rewritten', path: declared.path, message });
    }
    return buildEndpoint(
      card,
      declared,
      endpointUrl,
      warnings.concat(getQueryWarnings(url, cardUrl)),
    );
  }
  if (cardUrl) {
    const url = getDefaultEndpointUrl(cardUrl);
    warnings.push(...getQueryWarnings(url, cardUrl));
    return buildEndpoint(card, getPreferredInterface(card), url.href, warnings);
  }

  const [firstWarning] = warnings;
  const cause = firstWarning
    ? `${firstWarning.path}: ${firstWarning.message}`
    : 'It has no "url" or "supportedInterfaces".';
  const detail = `The card has no usable endpoint. ${cause} Correct it, or register with "endpoint" or "cardUrl".`;
  throw new Problem('no_endpoint', detail, { field: getPreferredInterface(card).path });
}

/** True if `card` declares `endpoint` as an absolute address. */
export function declaresEndpoint(card: Card, endpoint: Endpoint): boolean {
  const { href } = toEndpointUrl(endpoint.url);
  return card.interfaces.some(({ url, binding, tenant }) => {
    const declared = parseEndpoint(url, binding);
    return typeof declared !== 'string' && declared.href === href && tenant === endpoint.tenant;
  });
}

/** `endpoint` replaces the address of the best-matching interface, and inherits its protocol. */
function resolveEndpointOption(card: Card, endpoint: string): Endpoint {
  const grpc = card.interfaces.find(({ binding }) => binding === 'GRPC');
  const url = parseEndpoint(endpoint, grpc?.binding);
  if (typeof url === 'string') {
    throw new Problem('invalid_request', `endpoint ${url}.`, { field: 'endpoint' });
  }
  const findByUrlPart = (part: 'href' | 'pathname'): DeclaredInterface | undefined =>
    card.interfaces.find((declared) => URL.parse(declared.url, url.href)?.[part] === url[part]);
  const declared = isBareAddress(endpoint)
    ? grpc
    : (findByUrlPart('href') ?? findByUrlPart('pathname'));
  return buildEndpoint(
    card,
    declared ?? getPreferredInterface(card),
    formatEndpointUrl(url, endpoint),
    [],
  );
}

/**
 * Returns the URL, or an error message. `cardUrl` supplies the host if `text` has no usable one.
 */
export function parseEndpoint(text: string, binding?: string, cardUrl?: URL): URL | string {
  const url = parseHttpUrl(binding === 'GRPC' ? withScheme(text) : text, cardUrl);
  if (typeof url === 'string' || cardUrl || !isUnspecifiedHost(url.hostname)) return url;
  return 'has a wildcard bind address, which clients cannot connect to';
}

/** An endpoint at the card's base URL may need the same query as the card. */
function getQueryWarnings(url: URL, cardUrl: URL | undefined): Warning[] {
  if (!cardUrl?.search) return [];
  const isBaseUrl = appendPath(url, '').href === appendPath(getAgentBaseUrl(cardUrl), '').href;
  const [name] = isBaseUrl ? listOmittedParameters(url, cardUrl) : [];
  if (name === undefined) return [];
  // A parameter without a value may itself be a secret.
  const subject = cardUrl.searchParams.get(name) ? `parameter ${quote(name)}` : 'query';
  const message = `The endpoint lacks the ${subject} of the card's URL. If calls need it, and all readers may see it, register with "endpoint".`;
  return [{ code: 'query_omitted', path: 'endpoint', message }];
}

function formatEndpointUrl(url: URL, sourceText: string): string {
  if (!isBareAddress(sourceText)) return url.href;
  const { host, port } = getHostAndPort(url);
  return `${withBrackets(host)}:${port}`;
}

function buildEndpoint(
  card: Card,
  selected: DeclaredInterface,
  url: string,
  warnings: Warning[],
): Endpoint {
  const { tenant } = selected;
  if (tenant.length > MAX_INDEXED_NAME) {
    const field = selected.path.replace(/url$/, 'tenant');
    const detail = `${field} has ${tenant.length} characters, and the limit is ${MAX_INDEXED_NAME}.`;
    throw new Problem('too_large', detail, { field });
  }
  const protocols: Endpoint['protocols'] = [
    { binding: selected.binding, version: selected.version },
  ];
  for (const { binding, version, ...other } of card.interfaces) {
    const isKnown = protocols.some(
      (known) => known.binding === binding && known.version === version,
    );
    if (other.url === selected.url && other.tenant === tenant && !isKnown)
      protocols.push({ binding, version });
  }
  return { url, tenant, protocols, warnings };
}

function getPreferredInterface(card: Card): DeclaredInterface {
  return card.interfaces[0] as DeclaredInterface;
}

function createUnusableUrlWarning(declared: DeclaredInterface, reason: string): Warning {
  // A URL with credentials is omitted, since warnings and errors are logged.
  const subject = declared.url.includes('@') ? 'The URL' : quote(declared.url);
  return { code: 'unusable_url', path: declared.path, message: `${subject} ${reason}.` };
}
