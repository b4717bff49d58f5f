// The values of an entry that can be filtered on and counted, and the keys that select them.
import { DEFAULT_NAMESPACE, getNamespace } from '../../domain/agents/namespace.js';
import type { TermResolver } from '../../domain/ard/terms.js';
import { AGENT_CARD_TYPE } from '../../domain/ard/vocabulary.js';
import { deduplicate } from '../../common/collections.js';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { getCapabilities, getOfflineTrust } from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';
import { buildIdentifier } from './identifiers.js';
import { parsePathKey, WILDCARD, type Selector } from './path-key.js';

/** The parts of an entry that a `Match` does not determine. */
export interface EntryContext {
  readonly publisher: string;
  getUrl(match: Match): string;
  getUpdatedAt(match: Match): string;
}

type FieldReader = (match: Match, context: EntryContext) => string[] | string | undefined;

/** The agent attributes for which ARD defines no term. */
export function getMetadata({ instances, view, card }: Match): Record<string, string> {
  const [instance] = instances;
  const namespace = getNamespace(card.agentId);
  return {
    status: instance?.status ?? 'offline',
    trust: instance?.trust ?? getOfflineTrust(view),
    ...(instance && { endpoint: instance.record.url }),
    owner: view.agent.owner,
    ...(view.agent.origin && { source: view.agent.origin.source }),
    ...(card.profile.provider && { provider: card.profile.provider }),
    ...(namespace !== DEFAULT_NAMESPACE && { namespace }),
  };
}

const READERS = {
  identifier: ({ card }, { publisher }) => buildIdentifier(publisher, card.agentId),
  publisher: (_, { publisher }) => publisher,
  displayName: ({ card }) => card.profile.name,
  type: () => AGENT_CARD_TYPE,
  url: (match, context) => context.getUrl(match),
  description: ({ card }) => card.profile.description || undefined,
  version: ({ card }) => card.profile.version || undefined,
  updatedAt: (match, context) => context.getUpdatedAt(match),
  tags: ({ card }) => card.profile.tags,
  capabilities: ({ card }) => getCapabilities(card),
  'metadata.status': (match) => getMetadata(match).status,
  'metadata.trust': (match) => getMetadata(match).trust,
  'metadata.endpoint': (match) => getMetadata(match).endpoint,
  'metadata.owner': (match) => getMetadata(match).owner,
  'metadata.source': (match) => getMetadata(match).source,
  'metadata.provider': (match) => getMetadata(match).provider,
  'metadata.namespace': ({ card }) => getNamespace(card.agentId),
  'metadata.*': (match) => deduplicate(Object.values(getMetadata(match))),
} satisfies Record<string, FieldReader>;

export type Field = keyof typeof READERS;

const ARRAY_TERMS = new Set(['tags', 'capabilities']);
/** ARD terms that have no string value in a local entry. A peer's entries may have one. */
const VALUELESS_TERMS = new Set([
  'metadata',
  'publisher',
  'trustManifests',
  'data',
  'digest',
  '@id',
]);

/** An undefined `field` has no values. */
export function readField(field: Field | undefined, match: Match, context: EntryContext): string[] {
  const value = field && READERS[field](match, context);
  return typeof value === 'string' ? [value] : (value ?? []);
}

export function isPathKey(key: string): boolean {
  return key.startsWith('$');
}

/**
 * Resolves a term key, a path key or the derived key `publisher` (§5.3.1). Returns undefined if the
 * key is valid, but selects no value of a local entry.
 */
export function resolveField(key: string, resolveTerm: TermResolver): Field | undefined {
  if (key === 'publisher') return key;
  const [first, ...selectors] = isPathKey(key) ? (parsePathKey(key) ?? []) : [key];
  if (typeof first !== 'string') {
    const detail = `Unsupported path key ${quote(key)}. It must start with a term, and each segment must have one name or wildcard selector, as in $.tags[*] or $.metadata['status'].`;
    throw new Problem('invalid_request', detail, { field: key });
  }
  const term = resolveTerm(first);
  if (term === undefined) return undefined;
  if (isPathKey(key) && term === 'metadata') return resolveMetadataField(selectors);
  if (VALUELESS_TERMS.has(term)) return undefined;
  if (!isField(term)) {
    const detail = `Unknown field ${quote(key)}. The supported fields are: ${Object.keys(READERS).join(', ')}.`;
    throw new Problem('unknown_field', detail, { field: key });
  }
  if (!isPathKey(key)) return term;
  const selectsStrings = ARRAY_TERMS.has(term)
    ? selectors.length === 1 && selectors[0] === WILDCARD
    : selectors.length === 0 && !term.includes('.');
  return selectsStrings ? term : undefined;
}

function resolveMetadataField([selector, ...rest]: Selector[]): Field | undefined {
  if (selector === undefined || selector === '*' || rest.length > 0) return undefined;
  const name = `metadata.${selector === WILDCARD ? '*' : selector}`;
  return isField(name) ? name : undefined;
}

function isField(name: string): name is Field {
  return Object.hasOwn(READERS, name);
}
