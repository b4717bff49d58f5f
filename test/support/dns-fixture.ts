import 'reflect-metadata';
import type { Namespace } from '../../src/auth/namespaces/namespace.js';
import { Namespaces } from '../../src/auth/namespaces/namespaces.js';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../src/domain/agents/access.js';
import type { AgentState } from '../../src/domain/agents/agent.js';
import { getAgentId, getNamespace } from '../../src/domain/agents/namespace.js';
import {
  deriveInstanceId,
  applyRegistration,
  type RegistrationOptions,
} from '../../src/domain/agents/register.js';
import type { Card } from '../../src/domain/cards/card.js';
import { resolveEndpoint, type Endpoint } from '../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../src/domain/cards/read-card.js';
import { Settings } from '../../src/platform/config/settings.js';
import type { LogFollower } from '../../src/platform/change-log/log-follower.js';
import type { Change } from '../../src/platform/change-log/change.js';
import { ResourceCollection } from '../../src/platform/change-log/resource-collection.js';
import type { ResourceStores } from '../../src/platform/change-log/resource-store.js';
import { AgentRegistry } from '../../src/registry/agent-registry.js';
import { DnsCounters } from '../../src/dns/dns-counters.js';
import { DnsClients } from '../../src/dns/server/dns-clients.js';
import { DnsViewers } from '../../src/dns/server/dns-viewers.js';
import { Responder } from '../../src/dns/server/responder.js';
import { Transfers } from '../../src/dns/server/transfers.js';
import { ZoneContents } from '../../src/dns/transfer/zone-contents.js';
import { ZoneHistory } from '../../src/dns/transfer/zone-history.js';
import { AgentRecords } from '../../src/dns/zone/agent-records.js';
import { AnswerCache } from '../../src/dns/zone/answer-cache.js';
import { Apex } from '../../src/dns/zone/apex.js';
import type { ZoneSerial } from '../../src/dns/zone/zone-serial.js';
import { Zone } from '../../src/dns/zone/zone.js';
import type { Logger } from '../../src/platform/telemetry/logger.js';
import { buildCard } from './cards.js';
import {
  decodeResponse,
  encodeQuery,
  type DnsResponse,
  type QueryOptions,
  type TypeName,
} from './dns-client.js';

export const INTERNAL_ADDRESS = '127.0.0.1';
export const EXTERNAL_ADDRESS = '127.0.0.2';
export const NOW = '2027-01-01T00:00:00.000Z';

/** The DNS server's components over a real `AgentRegistry`, with no database or socket. */
export class DnsFixture {
  readonly follower = {
    isLoaded: true,
    staleSeconds: 0,
    position: { seq: 1 },
    addCollection: () => {},
  };
  readonly registry = new AgentRegistry(this.follower as unknown as LogFollower, new Settings({}));
  /** If false, a transfer serves the last version that `publishVersion` added. */
  isPublishedOnQuery = true;
  readonly counters = new DnsCounters();
  readonly settings: Settings;
  readonly clients: DnsClients;
  readonly namespaces: Namespaces;
  readonly viewers: DnsViewers;
  readonly history: ZoneHistory;
  readonly zone: Zone;
  readonly responder: Responder;
  /** Rethrows: the responder logs an error and continues, which would hide it from a test. */
  readonly logger = {
    error: ({ err }: { err: unknown }) => {
      throw err;
    },
    warn: () => {},
  } as unknown as Logger;

  constructor(env: Record<string, string> = {}) {
    const settings = new Settings({
      ROLLCALL_PUBLIC_URL: 'https://rollcall.example.com',
      ROLLCALL_DNS_INTERNAL: INTERNAL_ADDRESS,
      ROLLCALL_DNS_TRANSFER_ALLOW: `${INTERNAL_ADDRESS},${EXTERNAL_ADDRESS}`,
      ROLLCALL_DNS_RATE_LIMIT: '0',
      ...env,
    });
    const { registry, counters, logger } = this;
    const follower = this.follower as unknown as LogFollower;
    const serial = {
      get isLoaded() {
        return follower.isLoaded;
      },
      get value() {
        return follower.position.seq % 2 ** 32;
      },
      // The serial is the `seq` of the last change.
      waitForPendingChanges: () => {
        if (this.isPublishedOnQuery) this.publishVersion(follower.position.seq);
      },
    } as unknown as ZoneSerial;
    const [apex, records] = [new Apex(settings, serial), new AgentRecords(settings)];
    const stores = { create: (kind: string) => new ResourceCollection(kind) };
    this.namespaces = new Namespaces(settings, follower, stores as unknown as ResourceStores);
    this.viewers = new DnsViewers(this.namespaces);
    this.history = new ZoneHistory(
      registry,
      follower,
      this.viewers,
      records,
      settings,
      this.namespaces,
    );
    const contents = new ZoneContents(records, apex);
    const transfers = new Transfers(this.history, contents, serial, apex, settings);
    this.settings = settings;
    this.clients = new DnsClients(settings);
    this.zone = new Zone(registry, records, apex);
    const cache = new AnswerCache(this.zone, apex, registry, settings);
    this.responder = new Responder(
      cache,
      this.viewers,
      transfers,
      apex,
      follower,
      counters,
      settings,
      logger,
    );
  }

  putNamespace(namespace: Namespace): void {
    const { store } = this.namespaces;
    const { edits } = store.computeDiff(undefined, namespace);
    this.follower.position.seq++;
    store.apply({ subject: namespace.id, edits } as Change);
  }

  /** Adds the zone as of change `seq` to the history, with `seq` as its serial. */
  publishVersion(seq: number): void {
    if (this.history.latestVersion?.serial !== seq) Array.from(this.history.addVersion(seq, seq));
  }

  /** Registers a healthy instance and returns its id. */
  register(
    agentId: string,
    url: string,
    skills: string[],
    options: RegistrationOptions = {},
  ): string {
    const card = readStoredCard(JSON.stringify(buildCard(getAgentId(agentId), { url, skills })));
    return this.registerCard(agentId, card, resolveEndpoint(card, {}), options);
  }

  /** Like `register`, for a parsed `card` that many agents can share. */
  registerCard(
    agentId: string,
    card: Card,
    endpoint: Endpoint,
    options: RegistrationOptions = {},
  ): string {
    const instanceId = deriveInstanceId(agentId, endpoint);
    const registration = {
      registrant: {
        ...ANONYMOUS_INTERNAL_VIEWER,
        owner: 'tests',
        namespace: getNamespace(agentId),
      },
      agentId,
      instanceId,
      leaseId: `lease-${this.follower.position.seq}`,
      card,
      cardUrl: null,
      endpoint,
      options: { probe: 'none' as const, ttl: 60, ...options },
    };
    this.put(agentId, applyRegistration(this.registry.getState(agentId), registration, NOW));
    return instanceId;
  }

  /** Applies `state` to agent `id` as a change log entry. An undefined `state` deletes the agent. */
  put(id: string, state: AgentState | undefined): void {
    const author = { actor: null, at: NOW };
    const { edits } = this.registry.computeDiff(this.registry.getState(id), state, author);
    const seq = ++this.follower.position.seq;
    this.registry.apply({
      ...author,
      seq,
      stamp: '',
      action: '',
      kind: 'agent',
      subject: id,
      edits,
    });
  }

  getTcpMessages(packet: Buffer, source = INTERNAL_ADDRESS): Iterable<Buffer> {
    const messages = this.responder.handleTcpQuery(packet, this.clients.getClient(source)) ?? [];
    return Iterator.from(messages as Iterable<Buffer>).filter(({ length }) => length > 0);
  }

  queryTcp(
    name: string,
    type: TypeName | number,
    source = INTERNAL_ADDRESS,
    options?: QueryOptions,
  ): DnsResponse {
    const [message] = this.getTcpMessages(encodeQuery(name, type, options), source);
    return decodeResponse(message as Buffer);
  }

  queryUdp(packet: Buffer, source = INTERNAL_ADDRESS): DnsResponse | undefined {
    const response = this.responder.handleUdpQuery(packet, this.clients.getClient(source));
    return response && decodeResponse(response);
  }

  transferZone(source = INTERNAL_ADDRESS): DnsResponse['answers'] {
    const messages = [...this.getTcpMessages(encodeQuery('', 'AXFR'), source)];
    return messages.flatMap((message) => decodeResponse(message).answers);
  }
}
