import type { LookupAddress } from 'node:dns';
import type { LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';
import { parseAddress, withoutBrackets } from '../../common/networks.js';
import type { Settings } from '../config/settings.js';
import { getEgressRejection, matchesHost } from './egress-rule.js';
import { HostResolver, type ResolvedAddress } from './host-resolver.js';
import { OutboundError } from './outbound-error.js';

const MAX_CACHED_HOSTS = 50_000;
/** The bounds on the TTL of a DNS record. An address from another source gets the minimum. */
const MIN_ADDRESS_TTL_MS = 5000;
const MAX_ADDRESS_TTL_MS = 60_000;

/**
 * Applies the egress rule at connection time, so that the checked address is the one that is used.
 */
export class EgressGuard {
  /** Also deduplicates concurrent lookups of a host. */
  private readonly addressCache = new LRUCache<string, LookupAddress[]>({
    // Unlike `max`, `maxSize` preallocates nothing.
    maxSize: MAX_CACHED_HOSTS,
    sizeCalculation: () => 1,
    ttl: MIN_ADDRESS_TTL_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (host, _, { options }) => {
      const addresses = await this.resolveAllowedAddresses(host);
      options.ttl = computeAddressTtlMs(addresses);
      return addresses;
    },
  });

  constructor(
    private readonly settings: Pick<Settings, 'egress'>,
    private readonly resolver = new HostResolver(),
  ) {}

  /** For the `lookup` option of a socket. Node skips it for an IP literal: see `checkLiteral`. */
  readonly lookup: LookupFunction = (host, { all }, callback) => {
    this.addressCache.forceFetch(host).then(
      (addresses) => {
        const [first] = addresses as [LookupAddress];
        if (all) callback(null, addresses);
        else callback(null, first.address, first.family);
      },
      (error: Error) => callback(error, ''),
    );
  };

  checkLiteral({ hostname }: URL): void {
    const address = parseAddress(hostname);
    const rejection =
      address && getEgressRejection(this.settings.egress, address.toString(), address);
    if (rejection) throw new OutboundError('egress_forbidden', rejection);
  }

  /** Checks a URL without connecting to it. */
  async check(url: URL): Promise<void> {
    if (parseAddress(url.hostname)) this.checkLiteral(url);
    else await this.addressCache.forceFetch(url.hostname);
  }

  /**
   * Returns the host that a proxy is asked to connect to. It is the checked address, since the proxy
   * could resolve the name to another, unless the policy allows the name whatever its address.
   */
  async resolveTunnelHost(url: URL): Promise<string> {
    const { hostname } = url;
    if (parseAddress(hostname)) {
      this.checkLiteral(url);
      return withoutBrackets(hostname);
    }
    const isListed = this.isListed(hostname);
    try {
      const [first] = (await this.addressCache.forceFetch(hostname)) as [LookupAddress];
      return isListed ? hostname : first.address;
    } catch (error) {
      const { failure, message } = OutboundError.from(error);
      if (failure !== 'host_not_found') throw error;
      if (isListed) return hostname;
      const hint = `To let the proxy resolve it, add ${hostname} to ROLLCALL_EGRESS_ALLOW.`;
      throw new OutboundError(failure, `${message}. ${hint}`);
    }
  }

  private isListed(host: string): boolean {
    return this.settings.egress.hostPatterns.some((pattern) => matchesHost(pattern, host));
  }

  /** Returns the allowed addresses of `host`. Throws if there are none. */
  private async resolveAllowedAddresses(host: string): Promise<ResolvedAddress[]> {
    const { allowsPublic, networks } = this.settings.egress;
    // A DNS query is also egress traffic, so none is sent if the policy can allow no result.
    if (!allowsPublic && networks.length === 0 && !this.isListed(host)) {
      throw new OutboundError(
        'egress_forbidden',
        `Rollcall may not connect to ${host}. To allow it, add ${host} to ROLLCALL_EGRESS_ALLOW.`,
      );
    }
    const addresses = await this.resolver.resolveHost(host);
    const rejections = addresses.map(({ address }) =>
      getEgressRejection(this.settings.egress, host, ipaddr.process(address)),
    );
    const allowedAddresses = addresses.filter((_, index) => !rejections[index]);
    if (allowedAddresses.length === 0)
      throw new OutboundError('egress_forbidden', rejections[0] ?? '');
    return allowedAddresses;
  }
}

function computeAddressTtlMs(addresses: ResolvedAddress[]): number {
  const ttlMs = 1000 * Math.min(...addresses.map(({ ttl = 0 }) => ttl));
  return Math.min(Math.max(ttlMs, MIN_ADDRESS_TTL_MS), MAX_ADDRESS_TTL_MS);
}
