// Evaluates a viewer and a filter to the set of rows for which `matchAgent` would match.
import type { Viewer } from '../../domain/agents/access.js';
import { STATUSES } from '../../domain/agents/agent.js';
import { ALL_NAMESPACES } from '../../domain/agents/namespace.js';
import { isAllowed, isModeCompatible, type Filter } from '../match.js';
import { isInRange } from '../version-range.js';
import type { AgentIndex } from './agent-index.js';
import {
  addPostings,
  intersectPostings,
  unitePostings,
  type Clause,
  type SlotSet,
} from './postings.js';
import { CAPABILITY_FIELDS, parseProtocolValue, toLabelValue, type Field } from './terms.js';

const DEFAULT_STATUSES = STATUSES.filter((status) => status !== 'offline');

/** The rows that match. Slots are reused, so the result is valid only until the next change. */
export function selectRows(index: AgentIndex, viewer: Viewer, filter: Filter): SlotSet {
  return applyFilter(index, selectVisibleRows(index, viewer), filter);
}

/** The set form of `canView`. */
export function selectVisibleRows(index: AgentIndex, viewer: Viewer): SlotSet {
  const { namespace, owner, visibility, scope, requiredScope } = index.fields;
  const inNamespaces = (names: readonly string[]): SlotSet =>
    unitePostings(getPostings(index, 'namespace', names));
  const selected =
    viewer.selectedNamespaces === ALL_NAMESPACES
      ? unitePostings(getPostings(index, 'status', STATUSES))
      : inNamespaces(viewer.selectedNamespaces);
  if (viewer.isAdmin) return selected;

  const visible = unitePostings(viewer.canReadInternal ? [visibility.get('internal')] : []);
  if (viewer.publicOnlyNamespaces) visible.difference(inNamespaces(viewer.publicOnlyNamespaces));
  addPostings(visible, [visibility.get('public'), ...viewer.scopes.map((name) => scope.get(name))]);
  visible.difference(unitePostings(requiredScope.filter((name) => !viewer.scopes.includes(name))));

  const owned = viewer.owner === undefined ? undefined : owner.get(viewer.owner);
  if (owned !== undefined)
    visible.union(intersectPostings(unitePostings([owned]), [namespace.get(viewer.namespace)]));
  return selected.intersection(visible);
}

/** Removes from `rows` those that do not match `filter`, and returns it. */
export function applyFilter(index: AgentIndex, rows: SlotSet, filter: Filter): SlotSet {
  for (const clause of listClauses(index, filter)) intersectPostings(rows, clause);
  return rows;
}

/** The rows that have `key` as a capability of any kind. */
export function getCapabilityClause({ fields }: AgentIndex, key: string): Clause {
  return CAPABILITY_FIELDS.map((field) => fields[field].get(key));
}

function* listClauses(index: AgentIndex, filter: Filter): Generator<Clause> {
  const { fields } = index;
  const {
    statuses = DEFAULT_STATUSES,
    trusts,
    owners,
    providers,
    namespaces,
    versions,
    agentKeys,
  } = filter;
  yield getPostings(index, 'status', statuses);
  if (trusts) yield getPostings(index, 'trust', trusts);
  if (owners) yield getPostings(index, 'owner', owners);
  if (providers) yield getPostings(index, 'provider', providers);
  if (namespaces) yield getPostings(index, 'namespace', namespaces);
  if (versions) yield getPostings(index, 'version', versions);
  if (agentKeys) yield agentKeys.map((key) => index.listRowSlots(key));
  for (const keys of filter.tagGroups ?? []) yield getPostings(index, 'tag', keys);
  for (const keys of filter.capabilityGroups ?? [])
    yield keys.flatMap((key) => getCapabilityClause(index, key));

  for (const key of filter.capabilities ?? []) yield getCapabilityClause(index, key);
  for (const key of filter.skills ?? []) yield [fields.skillId.get(key), fields.skillName.get(key)];
  for (const key of filter.tags ?? []) yield [fields.tag.get(key)];
  for (const feature of filter.features ?? []) yield [fields.feature.get(feature)];
  for (const label of filter.labels ?? []) yield [fields.label.get(toLabelValue(label))];

  for (const mode of filter.inputModes ?? []) yield getModeClause(index, 'inputMode', mode);
  for (const mode of filter.outputModes ?? []) yield getModeClause(index, 'outputMode', mode);
  const { version: range, bindings, protocolVersions } = filter;
  if (range) yield fields.version.filter((version) => isInRange(version, range));
  if (bindings ?? protocolVersions) {
    yield fields.protocol.filter((value) => {
      const [version, binding] = parseProtocolValue(value);
      return isAllowed(protocolVersions, version) && isAllowed(bindings, binding);
    });
  }
}

/** One card may declare thousands of modes, so they are scanned only for a wildcard `mode`. */
function getModeClause(index: AgentIndex, field: Field, mode: string): Clause {
  if (mode.endsWith('/*'))
    return index.fields[field].filter((declared) => isModeCompatible(declared, mode));
  const ranges = mode.matchAll(/\//g).map((slash) => `${mode.slice(0, slash.index)}/*`);
  return getPostings(index, field, [mode, '*/*', ...ranges]);
}

function getPostings({ fields }: AgentIndex, field: Field, values: readonly string[]): Clause {
  return values.map((value) => fields[field].get(value));
}
