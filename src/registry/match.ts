import type { Range } from 'semver';
import { canView, type Viewer } from '../domain/agents/access.js';
import type { CardRecord, Status } from '../domain/agents/agent.js';
import { getNamespace } from '../domain/agents/namespace.js';
import { resolveAlias } from '../domain/cards/card.js';
import type { TrustState } from '../domain/signatures/trust.js';
import {
  getCapabilityRank,
  getOfflineTrust,
  getStatusRank,
  TAG_RANK,
  type InstanceView,
  type AgentView,
} from './agent-view.js';
import { isInRange } from './version-range.js';

/**
 * A single instance must satisfy all members. Names are normalised to capability keys, and modes to
 * media types.
 */
export interface Filter {
  /** Every value is required. */
  capabilities?: string[];
  skills?: string[];
  tags?: string[];
  features?: string[];
  inputModes?: string[];
  outputModes?: string[];
  labels?: { name: string; value?: string }[];
  /** Any one value is sufficient. `statuses` defaults to all except `offline`. */
  statuses?: readonly Status[];
  trusts?: TrustState[];
  bindings?: string[];
  protocolVersions?: string[];
  /** In lower case. */
  providers?: string[];
  owners?: string[];
  namespaces?: string[];
  agentKeys?: string[];
  /** Compared as strings. */
  versions?: string[];
  version?: Range;
  /** One value of each group is required. They do not affect `matchRank`. */
  capabilityGroups?: string[][];
  tagGroups?: string[][];
}

/** An agent that matches a filter. */
export interface Match {
  view: AgentView;
  /** The matching instances, best first. Empty only for an offline agent. */
  instances: readonly InstanceView[];
  /** The card of the first of `instances`. */
  card: CardRecord;
  /** The sum of `getCapabilityRank` over the requested capabilities and skills. Lower is better. */
  matchRank: number;
}

/** Applies the visibility rules and `filter` to one agent. `selectRows` does so to all of them. */
export function matchAgent(view: AgentView, viewer: Viewer, filter: Filter): Match | undefined {
  if (!canView(viewer, view.agent) || !isAllowed(filter.owners, view.agent.owner)) return undefined;
  if (!isAllowed(filter.agentKeys, view.agent.id)) return undefined;
  if (filter.namespaces && !filter.namespaces.includes(getNamespace(view.agent.id)))
    return undefined;
  if (view.instances.length === 0) return matchOffline(view, filter);

  const instances: InstanceView[] = [];
  for (const instance of view.instances) {
    const matchingVariant = findMatchingVariant(instance, filter);
    if (matchingVariant) instances.push(matchingVariant);
  }
  if (view.cards.length > 1) {
    instances.sort(
      (a, b) =>
        getStatusRank(a) - getStatusRank(b) ||
        getMatchRank(a.card, filter) - getMatchRank(b.card, filter),
    );
  }
  const card = instances[0]?.card;
  return card && { view, instances, card, matchRank: getMatchRank(card, filter) };
}

/** The newest variant of `instance` that satisfies `filter`. It does not check visibility. */
export function findMatchingVariant(
  instance: InstanceView,
  filter: Filter,
): InstanceView | undefined {
  return isInstanceMatch(instance, filter)
    ? instance
    : instance.alternatives.find((alternative) => isInstanceMatch(alternative, filter));
}

export function hasMatch(views: Iterable<AgentView>, viewer: Viewer, filter: Filter): boolean {
  for (const view of views) if (matchAgent(view, viewer, filter)) return true;
  return false;
}

/** Returns an unfiltered match, with all instances of `view`. */
export function matchAllInstances(view: AgentView): Match {
  return { view, instances: view.instances, card: view.card, matchRank: 0 };
}

function matchOffline(view: AgentView, filter: Filter): Match | undefined {
  const { card } = view;
  const needsInstance = filter.labels ?? filter.bindings ?? filter.protocolVersions;
  const isMatch =
    filter.statuses?.includes('offline') &&
    !needsInstance &&
    isAllowed(filter.trusts, getOfflineTrust(view)) &&
    isCardMatch(card, filter);
  return isMatch
    ? { ...matchAllInstances(view), matchRank: getMatchRank(card, filter) }
    : undefined;
}

function isInstanceMatch(
  { status, trust, card, lease, record }: InstanceView,
  filter: Filter,
): boolean {
  return (
    isAllowed(filter.statuses, status) &&
    isAllowed(filter.trusts, trust) &&
    isCardMatch(card, filter) &&
    lease.protocols.some(
      ({ binding, version }) =>
        isAllowed(filter.bindings, binding) && isAllowed(filter.protocolVersions, version),
    ) &&
    satisfiesAll(
      filter.labels,
      ({ name, value }) =>
        Object.hasOwn(record.labels, name) &&
        (value === undefined || record.labels[name] === value),
    )
  );
}

function isCardMatch(card: CardRecord, filter: Filter): boolean {
  const { profile } = card;
  const hasCapability = (key: string): boolean => getCapabilityRank(card, key) !== undefined;
  const hasTag = (key: string): boolean => profile.tags.includes(resolveAlias(profile, key));
  return (
    satisfiesAll(filter.capabilities, hasCapability) &&
    satisfiesAll(filter.capabilityGroups, (keys) => keys.some(hasCapability)) &&
    satisfiesAll(filter.skills, (key) => (getCapabilityRank(card, key) ?? TAG_RANK) < TAG_RANK) &&
    satisfiesAll(filter.tags, hasTag) &&
    satisfiesAll(filter.tagGroups, (keys) => keys.some(hasTag)) &&
    satisfiesAll(filter.features, (feature) => profile.features.includes(feature)) &&
    satisfiesAll(filter.inputModes, (mode) =>
      profile.inputModes.some((declared) => isModeCompatible(declared, mode)),
    ) &&
    satisfiesAll(filter.outputModes, (mode) =>
      profile.outputModes.some((declared) => isModeCompatible(declared, mode)),
    ) &&
    (!filter.providers || filter.providers.includes(profile.provider.toLowerCase())) &&
    isAllowed(filter.versions, profile.version) &&
    (!filter.version || isInRange(profile.version, filter.version))
  );
}

function getMatchRank(card: CardRecord, { capabilities, skills }: Filter): number {
  let total = 0;
  for (const key of capabilities ?? []) total += getCapabilityRank(card, key) ?? 0;
  for (const key of skills ?? []) total += getCapabilityRank(card, key) ?? 0;
  return total;
}

export function isModeCompatible(a: string, b: string): boolean {
  const covers = (range: string, type: string): boolean =>
    range === '*/*' || (range.endsWith('/*') && type.startsWith(range.slice(0, -1)));
  return a === b || covers(a, b) || covers(b, a);
}

export function isAllowed<T>(allowed: readonly T[] | undefined, value: T): boolean {
  return allowed === undefined || allowed.includes(value);
}

function satisfiesAll<T>(required: T[] | undefined, predicate: (value: T) => boolean): boolean {
  return required === undefined || required.every(predicate);
}
