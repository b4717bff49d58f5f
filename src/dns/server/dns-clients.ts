import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { isInNetworks, parseAddress, type Address } from '../../common/networks.js';
import { Settings } from '../../platform/config/settings.js';

const MAX_CACHED_CLIENTS = 10_000;
/** A /24 and a /56, the usual allocations for one site. */
const NETWORK_PREFIX_BYTES = { ipv4: 3, ipv6: 7 };

/** The permissions of a DNS client, derived from its source address. */
export interface DnsClientInfo {
  address?: Address;
  /** Whether `address` is in ROLLCALL_DNS_INTERNAL. */
  isInternal: boolean;
  mayTransfer: boolean;
  /** The prefix of the source address. Clients in one network share rate and connection limits. */
  network: string;
}

@Injectable()
export class DnsClients {
  private readonly cache = new LRUCache<string, DnsClientInfo>({ max: MAX_CACHED_CLIENTS });

  constructor(private readonly settings: Settings) {}

  getClient(source: string): DnsClientInfo {
    let client = this.cache.get(source);
    if (!client) this.cache.set(source, (client = this.classifySource(source)));
    return client;
  }

  private classifySource(source: string): DnsClientInfo {
    // A link-local address ends in `%` and an interface name.
    const address = parseAddress(source.replace(/%.*/, ''));
    if (!address) return { isInternal: false, mayTransfer: false, network: '' };
    const { internal, transferAllow } = this.settings.dns;
    return {
      address,
      isInternal: isInNetworks(address, internal),
      mayTransfer: isInNetworks(address, transferAllow),
      network: address.toByteArray().slice(0, NETWORK_PREFIX_BYTES[address.kind()]).join('.'),
    };
  }
}
