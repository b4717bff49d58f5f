export type Status = 'healthy' | 'unhealthy' | 'unknown' | 'draining' | 'offline';
export type Trust = 'verified' | 'partial' | 'untrusted' | 'unsigned';
export type Visibility = 'public' | 'internal' | 'restricted';
export type Probe = 'a2a' | 'card' | 'none' | 'assume' | { http: string };

/** One endpoint of an agent. */
export interface Instance {
  id: string;
  url: string;
  tenant?: string;
  binding: string;
  protocolVersion: string;
  /** The `version` of its card. */
  version: string;
  status: Status;
  reason: string;
  since: string;
  trust: Trust;
  priority: number;
  /** With the agent's `trafficSplit` applied. */
  weight: number;
  /** Its own weight. Present only if the agent has a `trafficSplit`. */
  baseWeight?: number;
  labels: Record<string, string>;
  /** The URL of its own card. Only `getAgent` sets it. */
  cardUrl?: string;
}

export interface Deprecation {
  /** An ISO 8601 date or time. */
  sunset?: string;
  /** The id of the agent that replaces it. */
  successor?: string;
  /** Untrusted text from the agent's owner. */
  message?: string;
}

export interface Agent {
  /** Unique within `namespace`. */
  id: string;
  namespace: string;
  owner: string;
  name: string;
  description: string;
  version: string;
  /** The URL of the highest-ranked matching instance. Absent only if the agent is offline. */
  url?: string;
  status: Status;
  reason: string;
  since: string;
  trust: Trust;
  visibility: Visibility;
  capabilities: string[];
  cardUrl: string;
  /** Percent by version. */
  trafficSplit?: Record<string, number>;
  deprecation?: Deprecation;
  /** The relevance to the filter's `q`, from 0 to 1. */
  score?: number;
  /** The skill that matched `q` best. */
  skill?: { id: string; name: string };
  /** Present if the filter has `include: 'card'`. */
  card?: Record<string, unknown>;
  /** Only the instances that match the filter. */
  instances: Instance[];
}

type OneOrMore<T> = T | readonly T[];

/** The query parameters of `GET /agents`. */
export type Filter = {
  /** Default: the client's. `*` is all that the credential may read. */
  namespace?: string;
  capability?: OneOrMore<string>;
  skill?: OneOrMore<string>;
  tag?: OneOrMore<string>;
  /** Default: `healthy`. */
  status?: OneOrMore<Status>;
  trust?: OneOrMore<Trust>;
  q?: string;
  feature?: OneOrMore<string>;
  inputMode?: OneOrMore<string>;
  outputMode?: OneOrMore<string>;
  binding?: OneOrMore<string>;
  protocolVersion?: OneOrMore<string>;
  version?: string;
  provider?: OneOrMore<string>;
  owner?: OneOrMore<string>;
  label?: OneOrMore<string>;
  include?: 'card';
};

/** An omitted option keeps its stored value. */
export interface RegistrationOptions {
  /** Default: the client's. */
  namespace?: string;
  /** Default: derived from the card's name. */
  id?: string;
  /** The URL of this instance. Default: the card's preferred interface. */
  endpoint?: string;
  /** The URL that the card came from, which corrects a local or relative URL in it. */
  fetchedFrom?: string;
  /** The lease duration in seconds. */
  ttl?: number;
  probe?: Probe;
  probeInterval?: number;
  visibility?: Visibility;
  scopes?: string[];
  priority?: number;
  weight?: number;
  labels?: Record<string, string>;
  /** Capability names that the card lacks, as a generated card often does. */
  capabilities?: string[];
  /** The name in the card that the endpoint serves, if the registered card has another. */
  servedName?: string;
}

export interface Warning {
  code: string;
  path: string;
  message: string;
}

export interface Registered {
  outcome: 'created' | 'updated' | 'unchanged';
  /** `instances` has at most 20 of the agent's `instanceCount`, including this one. */
  agent: Agent & { instanceCount: number };
  instanceId: string;
  lease: { id: string; ttl: number; expiresAt: string } | null;
  warnings: Warning[];
}
