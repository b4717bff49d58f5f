// Translates an ARD filter to a `Selection`. Only what the index cannot answer becomes a predicate.
import type { Viewer } from '../../domain/agents/access.js';
import { STATUSES } from '../../domain/agents/agent.js';
import { createTermResolver } from '../../domain/ard/terms.js';
import {
  AGENT_CARD_TYPE,
  toCanonicalIdentifier,
  toCanonicalType,
} from '../../domain/ard/vocabulary.js';
import { toCapabilityKey } from '../../domain/cards/names.js';
import type { TrustState } from '../../domain/signatures/trust.js';
import { Problem } from '../../common/problem.js';
import { isAllowed, type Filter, type Match } from '../../registry/match.js';
import type { Selection } from '../../search/text/selection.js';
import type { ArdQuery } from './ard.schemas.js';
import { isPathKey, readField, resolveField, type EntryContext, type Field } from './fields.js';
import { parseIdentifier } from './identifiers.js';

/** An entry matches if its `field` has at least one of `values`. */
export interface Constraint {
  /** As the caller wrote it. */
  key: string;
  field: Field | undefined;
  values: string[];
}

export interface SelectionContext extends EntryContext {
  /** True if the index also finds cards by `key` that list the capability under another key. */
  isCapabilityAlias(key: string): boolean;
}

const toLowerCase = (text: string): string => text.toLowerCase();

/** Applied to the values of a term key. The values of a path key are compared as they are. */
const NORMALISERS: Partial<Record<Field, (value: string) => string>> = {
  identifier: toCanonicalIdentifier,
  type: toCanonicalType,
  publisher: toLowerCase,
  displayName: toLowerCase,
  tags: toCapabilityKey,
  capabilities: toCapabilityKey,
  'metadata.provider': toLowerCase,
  'metadata.status': assertStatus,
};

export function parseConstraints({ filter = {}, '@context': context }: ArdQuery): Constraint[] {
  return toConstraints(Object.entries(filter), context);
}

export function toConstraints(
  clauses: [key: string, values: string | string[]][],
  context?: unknown,
): Constraint[] {
  const resolveTerm = createTermResolver(context);
  return clauses.map(([key, values]) => ({
    key,
    field: resolveField(key, resolveTerm),
    values: [values].flat(),
  }));
}

export function hasConstraint(constraints: Constraint[], field: Field): boolean {
  return constraints.some((constraint) => constraint.field === field);
}

export function toSelection(
  viewer: Viewer,
  constraints: Constraint[],
  context: SelectionContext,
): Selection {
  const filter: Filter = {};
  const predicates: ((match: Match) => boolean)[] = [];
  for (const { key, field, values: requested } of constraints) {
    const normalise = (field && !isPathKey(key) && NORMALISERS[field]) || String;
    const values = requested.map((value) => normalise(value));
    const changes = narrowFilter(filter, field, values, context.publisher);
    Object.assign(filter, changes);
    if (changes && !(isPathKey(key) && isIndexApproximate(field, values, context))) continue;
    predicates.push((match) =>
      readField(field, match, context).some((actual) => values.includes(normalise(actual))),
    );
  }
  const condition = (match: Match): boolean => predicates.every((predicate) => predicate(match));
  return { viewer, filter, condition: predicates.length > 0 ? condition : undefined };
}

/** Search, and the facets of a search, cover only healthy agents unless the filter names a status. */
export function withHealthyDefault(selection: Selection): Selection {
  return { ...selection, filter: { statuses: ['healthy'], ...selection.filter } };
}

/** The members of `filter` that a constraint replaces, or undefined if the index lacks `field`. */
function narrowFilter(
  filter: Filter,
  field: Field | undefined,
  values: string[],
  publisher: string,
): Filter | undefined {
  const intersect = <T>(allowed: readonly T[] | undefined, requested: T[]): T[] =>
    requested.filter((value) => isAllowed(allowed, value));
  const matchNothing: Filter = { statuses: [] };
  const nonEmptyValues = values.filter((value) => value !== '');
  switch (field) {
    case undefined:
      return matchNothing;
    case 'type':
      return values.includes(AGENT_CARD_TYPE) ? {} : matchNothing;
    case 'publisher':
      return values.includes(publisher.toLowerCase()) ? {} : matchNothing;
    case 'identifier': {
      const keys = values.flatMap((identifier) => parseIdentifier(publisher, identifier) ?? []);
      return { agentKeys: intersect(filter.agentKeys, keys) };
    }
    case 'version':
      return { versions: intersect(filter.versions, nonEmptyValues) };
    case 'tags':
      return { tagGroups: [...(filter.tagGroups ?? []), values] };
    case 'capabilities':
      return { capabilityGroups: [...(filter.capabilityGroups ?? []), values] };
    case 'metadata.status': {
      const statuses = STATUSES.filter((status) => values.includes(status));
      return { statuses: intersect(filter.statuses, statuses) };
    }
    case 'metadata.trust':
      return { trusts: intersect(filter.trusts, values as TrustState[]) };
    case 'metadata.owner':
      return { owners: intersect(filter.owners, values) };
    case 'metadata.provider':
      return { providers: intersect(filter.providers, nonEmptyValues.map(toLowerCase)) };
    case 'metadata.namespace':
      return { namespaces: intersect(filter.namespaces, values) };
    case 'displayName':
    case 'url':
    case 'description':
    case 'updatedAt':
    case 'metadata.endpoint':
    case 'metadata.source':
    case 'metadata.*':
      return undefined;
  }
}

/** True if the index may select an entry that has none of `values` exactly. */
function isIndexApproximate(
  field: Field | undefined,
  values: string[],
  context: SelectionContext,
): boolean {
  return field === 'tags' || field === 'capabilities'
    ? values.some((key) => context.isCapabilityAlias(key))
    : field === 'metadata.provider';
}

function assertStatus(value: string): string {
  if (STATUSES.some((status) => status === value)) return value;
  throw new Problem('invalid_request', `metadata.status must be one of ${STATUSES.join(', ')}.`);
}
