import { parseAddress } from '../common/networks.js';

/** Some proxies, such as Azure's, forward an address with its port. */
const ADDRESS_WITH_PORT = /^([\d.]+|\[.*\]):\d+$/;

/**
 * Returns the rate limit key of an anonymous caller. For IPv6 it is the /64 prefix, since a host
 * can use any address in it.
 */
export function getSourceKey(ip: string | undefined): string {
  const address = parseAddress(ip?.replace(ADDRESS_WITH_PORT, '$1') ?? '');
  if (!address) return 'unknown';
  return 'parts' in address ? address.parts.slice(0, 4).join(':') : address.toString();
}
