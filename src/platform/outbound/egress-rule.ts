import ipaddr from 'ipaddr.js';
import { isInNetworks, type Address, type Network } from '../../common/networks.js';
import type { EgressPolicy } from '../config/egress-policy.js';

const BLOCKED_RANGES = new Set(['linkLocal', 'unspecified', 'multicast', 'broadcast']);
/** Cloud metadata services that are not on a link-local address, and link-local through NAT64. */
const BLOCKED_NETWORKS: Network[] = [
  'fd00:ec2::254/128',
  '100.100.100.200/32',
  '168.63.129.16/32',
  '64:ff9b::a9fe:0/112',
].map((cidr) => ipaddr.parseCIDR(cidr));
const GLOBAL_IPV6: Network[] = [ipaddr.parseCIDR('2000::/3')];

/** Returns the reason why `policy` forbids `address` for `host`, or undefined if it is allowed. */
export function getEgressRejection(
  policy: EgressPolicy,
  host: string,
  address: Address,
): string | undefined {
  const ip = address.toString();
  const destination = host === ip ? ip : `${host} (${ip})`;
  if (BLOCKED_RANGES.has(address.range()) || isInNetworks(address, BLOCKED_NETWORKS)) {
    return `Rollcall never connects to ${destination}, regardless of ROLLCALL_EGRESS_ALLOW: it is a link-local, metadata or non-unicast address.`;
  }
  const isAllowed =
    (policy.allowsPublic && isPublic(address)) ||
    isInNetworks(address, policy.networks) ||
    policy.hostPatterns.some((pattern) => matchesHost(pattern, host));
  if (isAllowed) return undefined;

  const cidr = `${ip}/${address.kind() === 'ipv4' ? 32 : 128}`;
  return `Rollcall may not connect to ${destination}. To allow it, add ${host === ip ? cidr : `${host} or ${cidr}`} to ROLLCALL_EGRESS_ALLOW.`;
}

export function matchesHost(pattern: string, host: string): boolean {
  const name = host.toLowerCase().replace(/\.$/, '');
  return pattern.startsWith('*.') ? name.endsWith(pattern.slice(1)) : name === pattern;
}

function isPublic(address: Address): boolean {
  return (
    address.range() === 'unicast' &&
    (address.kind() === 'ipv4' || isInNetworks(address, GLOBAL_IPV6))
  );
}
