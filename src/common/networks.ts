import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

export type Address = ipaddr.IPv4 | ipaddr.IPv6;
export type Network = [Address, number];

export const LOOPBACK_NETWORKS: Network[] = [
  ipaddr.parseCIDR('127.0.0.0/8'),
  ipaddr.parseCIDR('::1/128'),
];

/** Parses an IP literal, with or without brackets. An IPv4-mapped address becomes IPv4. */
export function parseAddress(host: string): Address | undefined {
  const literal = withoutBrackets(host);
  return isIP(literal) && ipaddr.isValid(literal) ? ipaddr.process(literal) : undefined;
}

/** Parses a CIDR. A single address becomes a /32 or /128 network. */
export function parseNetwork(text: string): Network | undefined {
  const address = parseAddress(text.split('/')[0] ?? '');
  if (!address) return undefined;
  if (!text.includes('/')) return [address, address.kind() === 'ipv4' ? 32 : 128];
  return ipaddr.isValidCIDR(text) ? ipaddr.parseCIDR(text) : undefined;
}

export function isInNetworks(address: Address, networks: readonly Network[]): boolean {
  return networks.some(
    ([networkAddress, prefixLength]) =>
      networkAddress.kind() === address.kind() && address.match(networkAddress, prefixLength),
  );
}

export function isLoopbackHost(host: string): boolean {
  return /(^|\.)localhost\.?$/i.test(host) || parseAddress(host)?.range() === 'loopback';
}

export function isUnspecifiedHost(host: string): boolean {
  return parseAddress(host)?.range() === 'unspecified';
}

export function withoutBrackets(host: string): string {
  return host.startsWith('[') ? host.slice(1, -1) : host;
}

/** Formats `host` for a URL, where an IPv6 address needs brackets. */
export function withBrackets(host: string): string {
  return isIP(host) === 6 ? `[${host}]` : host;
}
