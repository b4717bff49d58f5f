import type { Warning } from '../../common/problem.js';

/** Increment this when `readCard` returns a different profile for the same card. */
export const PROFILE_VERSION = 2;

/** `capability-list` cards have `capabilities` as an array, and declare no A2A binding. */
export type Dialect = '1.0' | '0.3' | '0.2' | '0.1' | 'capability-list';

export const A2A_BINDINGS = ['JSONRPC', 'HTTP+JSON', 'GRPC'] as const;
export type A2aBinding = (typeof A2A_BINDINGS)[number];

export const PROTOCOL_FLAGS = [
  'streaming',
  'pushNotifications',
  'stateTransitionHistory',
  'extendedAgentCard',
] as const;

export interface Protocol {
  /** An A2A binding, or the card's own name for a custom one. */
  binding: string;
  /** `major.minor`. */
  version: string;
}

/** An interface as the card declares it. `url` may be relative or invalid. */
export interface DeclaredInterface extends Protocol {
  url: string;
  tenant: string;
  /** The path of the URL in the card. */
  path: string;
}

/** What a card's own `visibility` and `scopes` members request. They can only narrow access. */
export interface Restriction {
  visibility: 'internal' | 'restricted';
  scopes: string[];
}

/** The dialect-independent, indexed form of a card. The registry keeps only this in memory. */
export interface CardProfile {
  dialect: Dialect;
  name: string;
  description: string;
  version: string;
  provider: string;
  /** Equal for two cards only if they declare the same URLs and tenants. */
  addressHash: string;
  /** Capability keys, grouped by source field. */
  skillIds: string[];
  skillNames: string[];
  tags: string[];
  /**
   * Capability keys by their `toLabel` form, where that differs. Stored rules may use that form.
   */
  aliases?: Record<string, string>;
  /**
   * What the `capabilities` option adds to the card: the keys, and the names as they were given.
   * Set by `withDeclaredCapabilities`, and never stored.
   */
  declared?: { keys: string[]; names: string[] };
  /** Enabled protocol flags, and extension URIs. */
  features: string[];
  inputModes: string[];
  outputModes: string[];
  declaresSecurity: boolean;
  signed: boolean;
  restriction?: Restriction;
  bytes: number;
  /** Set when the card is stored. Absent from changes that 0.1.0 logged. */
  searchSize?: SearchSize;
}

/** What the search index stores for a card. */
export interface SearchSize {
  passages: number;
  /** Distinct pairs of a passage and a term. */
  postings: number;
  /** Distinct terms, and their total length. */
  terms: number;
  termLength: number;
  /** The total length of the passages' ids and names, as JSON. */
  labelLength: number;
}

export interface Card {
  /** The SHA-256 of `text`, in hex. */
  digest: string;
  text: string;
  profile: CardProfile;
  /** Set, with `profile.searchSize`, on a card that may have to be stored. See `SearchTerms`. */
  searchTerms?: string;
  /** The preferred interface is first. */
  interfaces: DeclaredInterface[];
  warnings: Warning[];
}

/** Returns the capability key that `key` is an alias of, or `key` if it is not in `aliases`. */
export function resolveAlias({ aliases }: CardProfile, key: string): string {
  return aliases && Object.hasOwn(aliases, key) ? (aliases[key] as string) : key;
}

export function isA2aBinding(binding: string): binding is A2aBinding {
  return (A2A_BINDINGS as readonly string[]).includes(binding);
}
