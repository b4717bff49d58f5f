import { isInNetworks, isLoopbackHost, parseAddress, parseNetwork } from '../../common/networks.js';
import { getHostAndPort } from '../../domain/cards/urls.js';
import type { ProxySettings } from '../config/proxy-settings.js';
import { matchesHost } from './egress-rule.js';

/** A host name, an IPv4 address or a bracketed IPv6 address, followed by a port. */
const ENTRY_WITH_PORT = /^(\[.+\]|[^:]+):(\d+)$/;

/** Returns the proxy for a request to `url`, or undefined if the request is direct. */
export function getProxyUrl(settings: ProxySettings | undefined, url: URL): URL | undefined {
  const proxyUrl = url.protocol === 'https:' ? settings?.httpsUrl : settings?.httpUrl;
  if (!proxyUrl || settings?.bypassEntries.some((entry) => matchesEntry(entry, url)))
    return undefined;
  return new URL(proxyUrl);
}

/**
 * False if `host` is loopback and the proxy is remote. The tunnel would end at the proxy's own
 * services, which the egress rule does not allow, and carry secrets over the network in plain HTTP.
 */
export function canTunnelTo(proxyUrl: URL, host: string): boolean {
  return !isLoopbackHost(host) || isLoopbackHost(proxyUrl.hostname);
}

/** As in curl, a name also matches its subdomains, and a network matches only IP literals. */
function matchesEntry(entry: string, url: URL): boolean {
  const { host, port } = getHostAndPort(url);
  const [, pattern = entry, entryPort = port] = ENTRY_WITH_PORT.exec(entry) ?? [];
  if (Number(entryPort) !== port) return false;
  if (pattern === '*') return true;
  const address = parseAddress(host);
  if (address) {
    const network = parseNetwork(pattern);
    return network !== undefined && isInNetworks(address, [network]);
  }
  const domain = pattern.replace(/^\*?\.|\.$/g, '');
  return matchesHost(domain, host) || matchesHost(`*.${domain}`, host);
}
