import { Resolver } from 'node:dns/promises';
import { getErrorMessage, RollcallError } from './errors.js';
import { DEFAULT_NAMESPACE, DNS_LABEL } from './namespace.js';
import type { Instance, Trust } from './types.js';

const DEFAULT_ZONE = 'agents.internal';
const QUERY_TIMEOUT_MS = 2000;
/** Each instance needs an SRV and a TXT query. The registry returns them in rank order. */
const MAX_INSTANCES = 64;
const NO_RECORD_CODES = new Set(['ENOTFOUND', 'ENODATA']);

export interface DnsOptions {
  /** Default: ROLLCALL_DNS_ZONE, or else `agents.internal`. */
  zone?: string;
  /** Default: ROLLCALL_NAMESPACE, or else `default`. DNS has no credential to take it from. */
  namespace?: string;
  /** DNS server addresses, such as `127.0.0.1:7453`. Default: the system's resolvers. */
  servers?: string[];
}

export type DnsInstance = Omit<Instance, 'version' | 'reason' | 'since' | 'labels'>;

/** The subset of `Agent` that DNS records contain. */
export interface DnsAgent {
  id: string;
  namespace: string;
  cardUrl: string;
  instances: DnsInstance[];
}

/** Finds the healthy agents with `capability` by DNS-SD, which unlike plain SRV provides full URLs. */
export async function findByDns(capability: string, options: DnsOptions = {}): Promise<DnsAgent[]> {
  const namespace =
    options.namespace ?? (process.env.ROLLCALL_NAMESPACE?.trim() || DEFAULT_NAMESPACE);
  const zone = getNamespaceZone(
    namespace,
    options.zone ?? (process.env.ROLLCALL_DNS_ZONE || DEFAULT_ZONE),
  );
  const resolver = new Resolver({ timeout: QUERY_TIMEOUT_MS, tries: 2 });
  if (options.servers) resolver.setServers(options.servers);

  const names = await awaitRecords(
    resolver.resolvePtr(`_a2a._tcp.${toDnsLabel(capability)}.${zone}`),
  );
  const resolvedAgents = await Promise.all(
    names.slice(0, MAX_INSTANCES).map((name) => resolveInstance(resolver, name)),
  );
  const agents = new Map<string, DnsAgent>();
  for (const agent of resolvedAgents.flat()) {
    const existing = agents.get(agent.id);
    if (existing) existing.instances.push(...agent.instances);
    else agents.set(agent.id, { ...agent, namespace });
  }
  return [...agents.values()];
}

/** Returns [] if the instance deregistered after the PTR query. */
async function resolveInstance(
  resolver: Resolver,
  name: string,
): Promise<Omit<DnsAgent, 'namespace'>[]> {
  const [[service], [strings]] = await Promise.all([
    awaitRecords(resolver.resolveSrv(name)),
    awaitRecords(resolver.resolveTxt(name)),
  ]);
  if (!service || !strings) return [];
  const getAttribute = (key: string): string => getTxtAttribute(strings, key);
  const instance: DnsInstance = {
    id: name.slice(0, name.indexOf('.')),
    url: getAttribute('url'),
    tenant: getAttribute('tenant') || undefined,
    binding: getAttribute('binding'),
    protocolVersion: getAttribute('version'),
    trust: getAttribute('trust') as Trust,
    status: 'healthy',
    priority: service.priority,
    // Under a traffic split, only the TXT weight is comparable with those of other agents.
    weight: Number(getAttribute('weight') || service.weight),
  };
  return [{ id: getAttribute('agent'), cardUrl: getAttribute('card'), instances: [instance] }];
}

/** A value that exceeds one TXT string is split, in order, into `key-1`, `key-2` and so on. */
function getTxtAttribute(strings: string[], key: string): string {
  const prefix = new RegExp(`^${key}(-\\d+)?=`);
  const parts = strings.filter((text) => prefix.test(text)).map((text) => text.replace(prefix, ''));
  // Node decodes TXT strings as Latin-1.
  return Buffer.from(parts.join(''), 'latin1').toString();
}

function getNamespaceZone(namespace: string, zone: string): string {
  if (namespace === DEFAULT_NAMESPACE) return zone;
  if (DNS_LABEL.test(namespace)) return `${namespace}._ns.${zone}`;
  const message = `A DNS lookup needs the name of one namespace, not ${JSON.stringify(namespace)}.`;
  throw new RollcallError('invalid_request', message, { field: 'namespace' });
}

function toDnsLabel(capability: string): string {
  const label = capability
    .trim()
    .toLowerCase()
    .replace(/[\s_./:-]+/g, '-');
  if (DNS_LABEL.test(label)) return label;
  const message = `${JSON.stringify(capability)} is not a valid DNS label. Use its key, as \`rollcall capabilities\` lists it.`;
  throw new RollcallError('invalid_request', message, { field: 'capability' });
}

/** Returns [] only for NXDOMAIN and NODATA. Any other resolver error throws `unreachable`. */
async function awaitRecords<DnsRecord>(query: Promise<DnsRecord[]>): Promise<DnsRecord[]> {
  try {
    return await query;
  } catch (cause) {
    if (NO_RECORD_CODES.has((cause as NodeJS.ErrnoException).code ?? '')) return [];
    throw new RollcallError('unreachable', `The DNS lookup failed: ${getErrorMessage(cause)}.`, {
      cause,
    });
  }
}
