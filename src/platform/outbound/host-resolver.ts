import type { LookupAddress, RecordWithTtl } from 'node:dns';
import { lookup, Resolver } from 'node:dns/promises';
import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { getErrorCode } from '../../common/problem.js';
import { OutboundError } from './outbound-error.js';
import {
  hasOtherHostSources,
  listQueryNames,
  normalizeHostname,
  parseHostsFile,
  parseResolverConfig,
  type ResolverConfig,
} from './resolver-config.js';

const CONFIG_TTL_MS = 5000;
/** libuv runs two `getaddrinfo` calls at once. The other one stays free for the database's host. */
const SYSTEM_LOOKUP_CONCURRENCY = 1;
/** A name that takes DNS longer is not passed to `getaddrinfo`, which would repeat the queries. */
const MAX_DNS_DURATION_FOR_FALLBACK_MS = 1000;
const SYSTEM_LOOKUP_QUEUE_TIMEOUT_MS = 5000;
const LOOPBACK_ADDRESSES = ['127.0.0.1', '::1'];

export interface HostResolverOptions {
  /** The directory of `hosts`, `resolv.conf` and `nsswitch.conf`. */
  configDirectory?: string;
  /** By default, those of /etc/resolv.conf. */
  nameServers?: string[];
  systemLookup?: (host: string) => Promise<LookupAddress[]>;
}

export interface ResolvedAddress extends LookupAddress {
  /** In seconds. Set if the address is from DNS. */
  ttl?: number;
}

interface SystemConfig extends ResolverConfig {
  addressesByHost: Map<string, Set<string>>;
  /** True if the system also resolves names by other means, such as mDNS. */
  hasOtherSources: boolean;
}

/**
 * Resolves host names like `getaddrinfo`, but with c-ares on the event loop. `dns.lookup` occupies a
 * thread of libuv's pool for each name, so two slow names would delay all others.
 */
export class HostResolver {
  private readonly configCache = new LRUCache<'config', SystemConfig>({
    max: 1,
    ttl: CONFIG_TTL_MS,
    allowStale: true,
    fetchMethod: () => readSystemConfig(this.options.configDirectory ?? '/etc'),
  });
  private readonly limitSystemLookups = pLimit(SYSTEM_LOOKUP_CONCURRENCY);

  constructor(private readonly options: HostResolverOptions = {}) {}

  /** Returns at least one address, or throws `host_not_found`. */
  async resolveHost(host: string): Promise<ResolvedAddress[]> {
    const config = await this.configCache.forceFetch('config');
    const name = normalizeHostname(host);
    const staticAddresses =
      config.addressesByHost.get(name) ??
      // RFC 6761, 6.3.
      (`.${name}`.endsWith('.localhost') ? LOOPBACK_ADDRESSES : undefined);
    if (staticAddresses) return [...staticAddresses].map(toLookupAddress);

    const startedAtMs = performance.now();
    try {
      const records = await this.queryDns(host, config);
      return records.map(({ address, ttl }) => ({ ...toLookupAddress(address), ttl }));
    } catch (error) {
      const isSlow = performance.now() - startedAtMs > MAX_DNS_DURATION_FOR_FALLBACK_MS;
      if (isSlow || !config.hasOtherSources) throw error;
      return this.querySystem(host, error);
    }
  }

  private async queryDns(host: string, config: SystemConfig): Promise<RecordWithTtl[]> {
    // One for each lookup: c-ares shortens a channel's timeout to fit the latency of earlier queries.
    const resolver = new Resolver({ timeout: config.timeoutMs, tries: config.attempts });
    if (this.options.nameServers) resolver.setServers(this.options.nameServers);

    let errorCodes: (string | undefined)[] = [];
    for (const name of listQueryNames(host, config)) {
      const results = await Promise.allSettled([
        resolver.resolve4(name, { ttl: true }),
        resolver.resolve6(name, { ttl: true }),
      ]);
      const addresses = results.flatMap((result) => ('value' in result ? result.value : []));
      if (addresses.length > 0) return addresses;
      errorCodes = results.flatMap((result) =>
        'reason' in result ? [getErrorCode(result.reason)] : [],
      );
      // The name may exist, and the next one in the search list would be a different host.
      if (errorCodes.includes('ETIMEOUT')) break;
    }
    const cause = [...new Set(errorCodes)].join(', ');
    throw new OutboundError('host_not_found', `The DNS lookup of ${host} failed: ${cause}`);
  }

  private querySystem(host: string, dnsError: unknown): Promise<LookupAddress[]> {
    const deadlineMs = performance.now() + SYSTEM_LOOKUP_QUEUE_TIMEOUT_MS;
    return this.limitSystemLookups(() => {
      if (performance.now() > deadlineMs) throw dnsError;
      return this.options.systemLookup?.(host) ?? lookup(host, { all: true });
    });
  }
}

async function readSystemConfig(directory: string): Promise<SystemConfig> {
  const [hosts = '', resolvConf = '', nsswitch = ''] = await Promise.all(
    ['hosts', 'resolv.conf', 'nsswitch.conf'].map((name) => readIfPresent(join(directory, name))),
  );
  return {
    ...parseResolverConfig(resolvConf, process.env, hostname()),
    addressesByHost: parseHostsFile(hosts),
    hasOtherSources: process.platform !== 'linux' || hasOtherHostSources(nsswitch),
  };
}

async function readIfPresent(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, 'utf8');
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT' || getErrorCode(error) === 'EACCES') return undefined;
    throw error;
  }
}

function toLookupAddress(address: string): LookupAddress {
  return { address, family: isIP(address) };
}
