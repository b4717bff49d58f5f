import {
  Announcement,
  sendRegistration,
  type AnnounceOptions,
  type CardReader,
} from './announcement.js';
import { fetchCard, buildRegistrationBody, type Card } from './cards.js';
import { Connection } from './connection.js';
import { warnIfDeprecated } from './deprecation.js';
import { RollcallError } from './errors.js';
import { readJson } from './http.js';
import { DEFAULT_NAMESPACE, getAgentKey } from './namespace.js';
import { toQuery, withQuery, type Query } from './query.js';
import type { ConnectionOptions } from './settings.js';
import type { Agent, Filter, Instance, Registered, RegistrationOptions } from './types.js';
import { View } from './view.js';
import { Watch, type StreamEvent, type WatchEvent } from './watch.js';

const MAX_PAGE_SIZE = 500;

/** A card, the URL of an agent or of its card, or a function that reads one. */
export type CardSource = Card | string | URL | CardReader;

export interface FindOptions {
  /** The maximum agent count. Default: no limit. */
  limit?: number;
  signal?: AbortSignal;
  /** Called with the age of the data if the registry is disconnected from its database. */
  onStale?: (seconds: number) => void;
}

export interface GetAgentOptions {
  /** Default: the client's. */
  namespace?: string;
  signal?: AbortSignal;
}

export interface RequestOptions {
  query?: Query;
  /** Sent as JSON. A `Uint8Array` must hold UTF-8 JSON, and is not serialised again. */
  body?: unknown;
  signal?: AbortSignal;
}

/** A client of one registry. Omitted options default to the ROLLCALL_ environment variables. */
export class Rollcall {
  private readonly connection: Connection;

  constructor(options: ConnectionOptions = {}) {
    this.connection = new Connection(options);
  }

  /** Undefined if requests use the credential's own namespace. */
  get namespace(): string | undefined {
    return this.connection.namespace;
  }

  /** Keeps this instance registered until it is withdrawn. Returns immediately. */
  announce(source: CardSource, options: AnnounceOptions = {}): Announcement {
    return new Announcement(this.connection, toCardReader(source), options);
  }

  /** Registers once. Without a `ttl` the registration is permanent. */
  async register(
    card: Card,
    { namespace, ...options }: RegistrationOptions = {},
  ): Promise<Registered> {
    return sendRegistration(this.connection, buildRegistrationBody(card, options), { namespace });
  }

  /** Returns the healthy agents that match `filter` (a capability or a `Filter`), in rank order. */
  async find(filter: string | Filter = {}, options: FindOptions = {}): Promise<Agent[]> {
    const { limit = Infinity, signal, onStale } = options;
    const agentsByKey = new Map<string, Agent>();
    let cursor: string | undefined;
    do {
      const query = {
        ...toQuery(filter),
        limit: Math.min(limit - agentsByKey.size, MAX_PAGE_SIZE),
        cursor,
      };
      const page = await this.connection.send({
        method: 'GET',
        path: withQuery('/agents', query),
        signal,
        read: (response, url) => {
          const staleSeconds = response.headers['rollcall-stale'];
          if (staleSeconds) onStale?.(Number(staleSeconds));
          return readJson<{ agents: Agent[]; next: string | null }>(response, url);
        },
      });
      for (const agent of page.agents) agentsByKey.set(getAgentKey(agent), agent);
      warnIfDeprecated(page.agents);
      cursor = page.next ?? undefined;
    } while (cursor && agentsByKey.size < limit);
    return [...agentsByKey.values()];
  }

  /** Returns one agent with its instances of every status, or throws `not_found`. */
  async getAgent(id: string, { namespace, signal }: GetAgentOptions = {}): Promise<Agent> {
    const path = buildAgentPath(id);
    const agent = await this.request<Agent>('GET', path, { query: { namespace }, signal });
    warnIfDeprecated([agent]);
    return agent;
  }

  /**
   * Yields a snapshot of the matching agents, then each change, until the loop exits or `signal`
   * aborts.
   */
  async *watch(
    filter: string | Filter = {},
    { signal }: { signal?: AbortSignal } = {},
  ): AsyncGenerator<WatchEvent, void> {
    for await (const event of this.streamEvents(toQuery(filter), signal))
      if (event.type !== 'instance') yield event;
  }

  /** Returns an in-memory copy of the matching agents, which is updated until it is closed. */
  view(filter: string | Filter = {}): View {
    return new View(
      (signal) => this.streamEvents({ ...toQuery(filter), granularity: 'instance' }, signal),
      this.card.bind(this),
    );
  }

  /**
   * Fetches the card of `agent`, or of its `instance`, which differs during a rollout. Only the
   * query of `cardUrl` is used, so that the token cannot leak.
   */
  async card(
    agent: Pick<Agent, 'id' | 'cardUrl'> & Partial<Pick<Agent, 'namespace' | 'version'>>,
    instance?: Pick<Instance, 'id' | 'version' | 'cardUrl'>,
  ): Promise<Record<string, unknown>> {
    // A `cardUrl` in the default namespace names none, and the client's own must not apply to it.
    const namespace =
      new URL(agent.cardUrl).searchParams.get('namespace') ??
      agent.namespace ??
      (this.namespace && DEFAULT_NAMESPACE);
    let cardUrl = instance?.cardUrl;
    if (!cardUrl && instance?.version && instance.version !== agent.version) {
      const { instances } = await this.getAgent(agent.id, { namespace });
      cardUrl = instances.find(({ id }) => id === instance.id)?.cardUrl;
    }
    const digest = new URL(cardUrl ?? agent.cardUrl).searchParams.get('digest') ?? undefined;
    return this.request('GET', `${buildAgentPath(agent.id)}/card`, {
      query: { digest, namespace },
    });
  }

  /**
   * Requests a new access token. `scopes` defaults to all of the client's scopes. With `resource`,
   * an agent's URI, the token is valid only at that agent.
   */
  token(scopes?: string[], { resource }: { resource?: string } = {}): Promise<string> {
    return this.connection.issueToken(scopes, resource);
  }

  /** Calls any route of the API, with the same login, failover and errors as the other methods. */
  request<ResponseBody>(
    method: string,
    path: `/${string}`,
    { query, body, signal }: RequestOptions = {},
  ): Promise<ResponseBody> {
    return this.connection.send({
      method,
      path: withQuery(path, query),
      headers: body === undefined ? {} : { 'content-type': 'application/json' },
      body: body instanceof Uint8Array ? new TextDecoder().decode(body) : JSON.stringify(body),
      signal,
      read: readJson<ResponseBody>,
    });
  }

  private async *streamEvents(
    query: Query,
    signal?: AbortSignal,
  ): AsyncGenerator<StreamEvent, void> {
    for await (const event of new Watch(this.connection, query, signal).streamEvents()) {
      if (event.type === 'snapshot') warnIfDeprecated(event.agents);
      if (event.type === 'put') warnIfDeprecated([event.agent]);
      if (event.type === 'instance' && event.change.agent) warnIfDeprecated([event.change.agent]);
      yield event;
    }
  }
}

function buildAgentPath(id: string): `/${string}` {
  // URL normalisation would turn these ids into another route.
  if (['', '.', '..'].includes(id))
    throw new RollcallError('invalid_request', `"${id}" is not an agent id.`, { field: 'id' });
  return `/agents/${encodeURIComponent(id)}`;
}

function toCardReader(source: CardSource): CardReader {
  if (typeof source === 'function') return source as CardReader;
  if (typeof source === 'string' || source instanceof URL) {
    // Fetched by the client: a load balancer could route the registry to another instance's card.
    return () => fetchCard(source);
  }
  return () => Promise.resolve({ card: source });
}
