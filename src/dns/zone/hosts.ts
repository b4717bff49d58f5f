import { RESERVED_AGENT_ID, type InstanceRecord } from '../../domain/agents/agent.js';
import { toEndpointUrl, getHostAndPort, type HostAndPort } from '../../domain/cards/urls.js';
import { parseAddress, type Address } from '../../common/networks.js';
import type { DnsSettings } from '../../platform/config/dns-settings.js';
import { encodeName, encodeUint16, type Bytes } from '../wire/bytes.js';
import { TYPE } from '../wire/codes.js';
import { encodeRecord } from '../wire/record.js';

export const ADDRESSES_NAME = `ip.${RESERVED_AGENT_ID}`;

/**
 * The A or AAAA record of an IP address. A record's target must be a name, so each address gets
 * one.
 */
export interface HostAddress {
  /** Relative to `ip.hosts`. */
  label: string;
  type: number;
  record: Bytes;
}

/** The host and port that a record refers to. */
export interface Target {
  name: Bytes;
  port: number;
  /** The suffix of the SRV record data. It also identifies the target. */
  portAndName: Bytes;
  address?: HostAddress;
  glue?: Bytes;
}

/** The name of an IP address is below `zone`. */
export function toTarget(
  { host, port }: HostAndPort,
  { zone, ttl }: Pick<DnsSettings, 'zone' | 'ttl'>,
): Target {
  const ip = parseAddress(host);
  const address = ip && toHostAddress(ip, ttl);
  const name = encodeName(
    address ? `${address.label}.${ADDRESSES_NAME}.${zone}` : host.replace(/\.$/, ''),
  );
  const glue = address && name + address.record;
  return { name, port, portAndName: encodeUint16(port) + name, address, glue };
}

export function getEndpoint({ url }: InstanceRecord): HostAndPort {
  return getHostAndPort(toEndpointUrl(url));
}

function toAddressLabel(address: Address): string {
  return address.toNormalizedString().replace(/[.:]/g, '-');
}

/** The inverse of `toAddressLabel`: an address in the form that the index stores. */
export function fromAddressLabel(label: string): string {
  const parts = label.split('-');
  return parts.join(parts.length === 4 ? '.' : ':');
}

function toHostAddress(address: Address, ttl: number): HostAddress {
  const type = address.kind() === 'ipv4' ? TYPE.A : TYPE.AAAA;
  const data = String.fromCharCode(...address.toByteArray());
  return { label: toAddressLabel(address), type, record: encodeRecord(type, ttl, data) };
}
