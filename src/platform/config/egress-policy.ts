import { parseNetwork, type Network } from '../../common/networks.js';

const HOST_PATTERN = /^(\*\.)?([\w-]+\.)*[\w-]*[a-z][\w-]*$/;

/** The destinations that Rollcall may connect to. */
export interface EgressPolicy {
  allowsPublic: boolean;
  networks: Network[];
  /** `host` or `*.suffix`. */
  hostPatterns: string[];
}

/**
 * Returns the policy, or the first entry that is not `public`, a CIDR or a host pattern. The single
 * entry `none` allows no destination.
 */
export function parseEgressPolicy(entries: string[]): EgressPolicy | string {
  const policy: EgressPolicy = { allowsPublic: false, networks: [], hostPatterns: [] };
  if (entries.join().toLowerCase() === 'none') return policy;
  for (const entry of entries.map((text) => text.toLowerCase())) {
    const network = parseNetwork(entry);
    if (network) policy.networks.push(network);
    else if (entry === 'public') policy.allowsPublic = true;
    else if (HOST_PATTERN.test(entry)) policy.hostPatterns.push(entry);
    else return entry;
  }
  return policy;
}

/** The inverse of `parseEgressPolicy`. */
export function formatEgressPolicy({
  allowsPublic,
  networks,
  hostPatterns,
}: EgressPolicy): string[] {
  const cidrs = networks.map(([address, prefixLength]) => `${address.toString()}/${prefixLength}`);
  return [...(allowsPublic ? ['public'] : []), ...cidrs, ...hostPatterns];
}
