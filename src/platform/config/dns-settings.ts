import { z } from 'zod';
import type { HostAndPort } from '../../domain/cards/urls.js';
import { LOOPBACK_NETWORKS, parseAddress, type Network } from '../../common/networks.js';
import {
  domainNameSchema,
  listSchema,
  networksOrNoneSchema,
  reportIssue,
  createIntegerSchema,
} from './setting-types.js';
import { tsigKeysSchema, type TsigKey } from './tsig-keys.js';

/** Reserves enough of a 255-byte name for an instance, `_a2a._tcp` and a capability. */
const MAX_ZONE_LENGTH = 110;
const MAX_HOST_LENGTH = 253;
const STANDARD_PORT = 53;

const nameServersSchema = listSchema.transform((entries, context) =>
  entries.map(
    (entry) =>
      parseAddress(entry)?.toString() ??
      (entry.length <= MAX_HOST_LENGTH ? domainNameSchema.safeParse(entry).data : undefined) ??
      reportIssue(context, `has "${entry}", which is not a host name or an IP address`),
  ),
);

const secondariesSchema = listSchema.transform((entries, context) =>
  entries.map(
    (entry) =>
      parseSecondary(entry) ??
      reportIssue(context, `has "${entry}", which is not an IP address with an optional port`),
  ),
);

export const dnsEnvironment = z.object({
  ROLLCALL_DNS_PORT: createIntegerSchema(1, 65_535).default(7453),
  ROLLCALL_DNS_ZONE: domainNameSchema
    .refine(
      (zone) => zone.length <= MAX_ZONE_LENGTH,
      `must have at most ${MAX_ZONE_LENGTH} characters`,
    )
    .default('agents.internal'),
  ROLLCALL_DNS_INTERNAL: networksOrNoneSchema.default(LOOPBACK_NETWORKS),
  ROLLCALL_DNS_TTL: createIntegerSchema(0, 86_400).default(5),
  ROLLCALL_DNS_NAMESERVERS: nameServersSchema.default([]),
  ROLLCALL_DNS_RATE_LIMIT: createIntegerSchema(0, 1_000_000).default(100),
  ROLLCALL_DNS_TRANSFER_ALLOW: networksOrNoneSchema.default([]),
  ROLLCALL_DNS_NOTIFY: secondariesSchema.default([]),
  ROLLCALL_DNS_TSIG_KEYS: tsigKeysSchema.default([]),
});

export interface DnsSettings {
  port: number;
  /** In lower case, without a trailing dot. */
  zone: string;
  /** Source networks that may resolve internal agents. */
  internal: Network[];
  ttl: number;
  /** Host names or addresses, the primary first. If empty, the host of the public URL is used. */
  nameServers: string[];
  /** The maximum UDP responses per second to one external network, or 0 for no limit. */
  rateLimit: number;
  /** Source networks that may transfer the zone. */
  transferAllow: Network[];
  /** The secondaries that receive NOTIFY messages. */
  notify: HostAndPort[];
  /** If not empty, a transfer must be signed with one of these. The first signs NOTIFY. */
  tsigKeys: TsigKey[];
}

export function toDnsSettings(env: z.output<typeof dnsEnvironment>): DnsSettings {
  return {
    port: env.ROLLCALL_DNS_PORT,
    zone: env.ROLLCALL_DNS_ZONE,
    internal: env.ROLLCALL_DNS_INTERNAL,
    ttl: env.ROLLCALL_DNS_TTL,
    nameServers: env.ROLLCALL_DNS_NAMESERVERS,
    rateLimit: env.ROLLCALL_DNS_RATE_LIMIT,
    transferAllow: env.ROLLCALL_DNS_TRANSFER_ALLOW,
    notify: env.ROLLCALL_DNS_NOTIFY,
    tsigKeys: env.ROLLCALL_DNS_TSIG_KEYS,
  };
}

function parseSecondary(text: string): HostAndPort | undefined {
  const [, host = text, digits] = /^(\[.+\]|[^:]+):(\d+)$/.exec(text) ?? [];
  const address = parseAddress(host);
  const port = Number(digits ?? STANDARD_PORT);
  return address && port >= 1 && port <= 65_535 ? { host: address.toString(), port } : undefined;
}
