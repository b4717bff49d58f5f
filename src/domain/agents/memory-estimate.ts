import { sum } from '../../common/collections.js';
import { getDigest, getId } from '../../common/diff.js';
import { createIncrementalReducer } from '../../common/incremental-reducer.js';
import { memoizeRecent } from '../../common/memoize-recent.js';
import { estimateValueBytes, V8_BYTES } from '../../common/value-bytes.js';
import type { CardProfile, SearchSize } from '../cards/card.js';
import type { AgentRecord, AgentState, CardRecord, InstanceRecord, LeaseRecord } from './agent.js';
import { getTrafficSplit } from './traffic-split.js';
import { listExtendedCards } from './revisions.js';

/**
 * Measured sizes of what a replica derives from the records. `bench/memory.bench.ts` checks them.
 * Views and index entries count twice, since a reload builds them beside the current ones.
 */
const DERIVED_BYTES = {
  /** The agent view, and its entries in the maps by id. */
  agent: 500,
  /** The instance view, its DNS target and index entries, and one override. */
  instance: 950,
  /** An instance's slot in the posting of one value of its card. */
  posting: 16,
  /** The timer and the state of a probed instance. Connections are bounded separately. */
  probe: 1400,
  /** The timer and cache validators of a refreshed card, and a maximum-length error message. */
  refresh: 4000,
  lease: 60,
  /** An instance's entry in the DNS cache of its agent's split weights. */
  splitWeight: 140,
  /** A label name that no other instance has needs a hidden class. */
  label: 200,
  /** The card's slot in the search index. */
  card: 300,
  /** The shallow copy of a card and its profile to which a lease adds capabilities. */
  extendedCard: 400,
  /** A capability's posting, in the worst case: shared by exactly two instances. */
  capability: 140,
  /** Its posting, and its property in the profile and in a reload's copy. */
  alias: 400,
};

/** The search index's typed arrays, which are outside the heap. */
const INDEX_BYTES = {
  passage: 16,
  posting: 10,
  term: 36,
  termCharacter: 3,
  vectorOverhead: 160,
  /** The worst case: an ideograph is a term itself, and starts a bigram. */
  declaredCharacter: 101,
};
/** The container has memory beyond the heap limit, so the index competes with only part of the heap. */
const HEAP_OVERLAP = 1 / 3;

/** Allows an instance to register again with a slightly longer URL. */
const RESERVE_MARGIN_BYTES = 64;
/** Below this size, estimating a card again is cheaper than a permanent cache entry for it. */
const MIN_CACHED_CARD_BYTES = 16 * 1024;

/** The cost of some records. Each member is a sum over them, so it can be updated incrementally. */
interface Footprint {
  recordBytes: number;
  /** The heap that a replica uses beyond the records. */
  derivedBytes: number;
  indexBytes: number;
  passageCount: number;
}

const EMPTY_FOOTPRINT: Footprint = {
  recordBytes: 0,
  derivedBytes: 0,
  indexBytes: 0,
  passageCount: 0,
};

/** The sizes of an instance's leases, and how many of them have a `cardUrl`. */
interface LeaseGroup {
  sizes: number[];
  fetchedCount: number;
}

interface LeaseTotals extends Pick<Footprint, 'recordBytes' | 'derivedBytes'> {
  groups: Map<string, LeaseGroup>;
}

// The state before a change is estimated when the change is queued, planned and applied.
const getAgentBytes = memoizeRecent((agent: AgentRecord) =>
  estimateValueBytes({ ...agent, overrides: [] }),
);
const getLeaseBytes = memoizeRecent<LeaseRecord, number>(estimateValueBytes);
const getInstanceFootprint = memoizeRecent(estimateInstanceFootprint);
const getSmallProfileFootprint = memoizeRecent(estimateProfileFootprint);
const largeProfileFootprints = new WeakMap<CardProfile, Footprint>();

const sumInstances = createFootprintSum(getId, getInstanceFootprint);
const sumCards = createFootprintSum(getDigest, getCardFootprint);
const sumLeases = createIncrementalReducer<LeaseRecord, LeaseTotals>({
  getKey: getId,
  create: () => ({ recordBytes: 0, derivedBytes: 0, groups: new Map() }),
  add: (totals, lease) => addLease(totals, lease, 1),
  remove: (totals, lease) => addLease(totals, lease, -1),
});

/**
 * An upper estimate of the memory that an agent costs a replica, from its state alone. Capabilities
 * and terms count as if no other agent had them. `vectorBytes` is the size of an embedding, or 0.
 */
export function estimateAgentBytes(state: AgentState, vectorBytes: number): number {
  const { heapBytes, offHeapBytes } = estimateBytesByArea(state, vectorBytes);
  return Math.max(heapBytes, Math.ceil(offHeapBytes + HEAP_OVERLAP * heapBytes));
}

/**
 * The bytes that `offline` must reserve so that one instance of `live` can register again, whatever
 * the total memory usage.
 */
export function estimateReservedBytes(live: AgentState, offline: AgentState): number {
  // `offline` may have dropped the card of the first lease.
  const cardDigest = (offline.cards.at(-1) as CardRecord).digest;
  const leases = live.leases.slice(0, 1).map((lease) => ({ ...lease, cardDigest }));
  const instances = live.instances.filter(({ id }) => id === leases[0]?.instanceId);
  const reregistered = {
    agent: { ...offline.agent, departure: null },
    cards: offline.cards,
    instances,
    leases,
  };
  const increaseBytes =
    estimateBytesByArea(reregistered, 0).heapBytes - estimateBytesByArea(offline, 0).heapBytes;
  return Math.max(0, increaseBytes) + RESERVE_MARGIN_BYTES;
}

function estimateBytesByArea(
  state: AgentState,
  vectorBytes: number,
): { heapBytes: number; offHeapBytes: number } {
  // Records count twice: a reload retains the old ones while it reads the new ones.
  let heapBytes = 2 * estimateRecordBytes(state) + DERIVED_BYTES.agent;
  heapBytes += state.agent.departure?.reservedBytes ?? 0;
  heapBytes += sumInstances(state.instances).derivedBytes + sumLeases(state.leases).derivedBytes;
  heapBytes += state.instances.length * getMaxValueCount(state.cards) * DERIVED_BYTES.posting;
  if (getTrafficSplit(state.agent)) heapBytes += state.instances.length * DERIVED_BYTES.splitWeight;

  const cards = { ...sumCards(state.cards) };
  for (const { profile } of listExtendedCards(state))
    addFootprint(cards, estimateSearchFootprint(profile), 1);
  const embeddingBytes = vectorBytes > 0 ? vectorBytes + INDEX_BYTES.vectorOverhead : 0;
  return {
    heapBytes: heapBytes + cards.derivedBytes,
    offHeapBytes: cards.indexBytes + cards.passageCount * embeddingBytes,
  };
}

/** The most values that the registry's index stores for one of `cards`, in each of its rows. */
function getMaxValueCount(cards: readonly CardRecord[]): number {
  let maxCount = 0;
  for (const { profile } of cards) {
    const { skillIds, skillNames, tags, features, inputModes, outputModes } = profile;
    const lists = [skillIds, skillNames, tags, features, inputModes, outputModes];
    maxCount = Math.max(maxCount, sum(lists.map(({ length }) => length)));
  }
  return maxCount;
}

/** The heap size of the agent's records, which also bounds their size in a log entry. */
export function estimateRecordBytes({ agent, instances, leases, cards }: AgentState): number {
  // The first override of each instance is part of the instance's cost, so that a drain adds none.
  const overrideBytes = estimateValueBytes(agent.overrides.slice(instances.length));
  return (
    getAgentBytes(agent) +
    overrideBytes +
    3 * V8_BYTES.array +
    sumInstances(instances).recordBytes +
    sumLeases(leases).recordBytes +
    sumCards(cards).recordBytes
  );
}

function createFootprintSum<T extends object>(
  getKey: (record: T) => string,
  getFootprint: (record: T) => Footprint,
): (records: readonly T[]) => Readonly<Footprint> {
  return createIncrementalReducer<T, Footprint>({
    getKey,
    create: () => ({ ...EMPTY_FOOTPRINT }),
    add: (total, record) => addFootprint(total, getFootprint(record), 1),
    remove: (total, record) => addFootprint(total, getFootprint(record), -1),
  });
}

function addFootprint(total: Footprint, footprint: Footprint, sign: 1 | -1): void {
  total.recordBytes += sign * footprint.recordBytes;
  total.derivedBytes += sign * footprint.derivedBytes;
  total.indexBytes += sign * footprint.indexBytes;
  total.passageCount += sign * footprint.passageCount;
}

function addLease(totals: LeaseTotals, lease: LeaseRecord, sign: 1 | -1): void {
  const bytes = getLeaseBytes(lease);
  const before = totals.groups.get(lease.instanceId) ?? { sizes: [], fetchedCount: 0 };
  const { sizes } = before;
  const after = {
    sizes: sign > 0 ? sizes.concat(bytes) : sizes.toSpliced(sizes.indexOf(bytes), 1),
    fetchedCount: before.fetchedCount + (lease.cardUrl === null ? 0 : sign),
  };
  if (after.sizes.length > 0) totals.groups.set(lease.instanceId, after);
  else totals.groups.delete(lease.instanceId);
  totals.recordBytes += sign * bytes;
  totals.derivedBytes += estimateLeaseOverheadBytes(after) - estimateLeaseOverheadBytes(before);
}

/** Reserves a second lease for each instance, so that an agent that restarts adds nothing. */
function estimateLeaseOverheadBytes({ sizes, fetchedCount }: LeaseGroup): number {
  if (sizes.length === 0) return 0;
  const maxBytes = Math.max(...sizes);
  // The records count twice, for a reload. The second lease is short-lived, and counts once.
  const reservedBytes = maxBytes - 2 * Math.min(maxBytes, sum(sizes) - maxBytes);
  const refreshBytes = fetchedCount > 0 ? DERIVED_BYTES.refresh : 0;
  return Math.max(2, sizes.length) * DERIVED_BYTES.lease + reservedBytes + refreshBytes;
}

/** Health and refresh errors have fixed costs, since no limit may reject a change to them. */
function estimateInstanceFootprint(instance: InstanceRecord): Footprint {
  const { probe, labels } = instance;
  const fixedMembers = { health: '', reason: '', refreshError: null, maskedStatus: null };
  const probeBytes = probe === 'none' || probe === 'assume' ? 0 : DERIVED_BYTES.probe;
  return {
    ...EMPTY_FOOTPRINT,
    recordBytes: estimateValueBytes({ ...instance, ...fixedMembers }),
    derivedBytes:
      DERIVED_BYTES.instance + Object.keys(labels).length * DERIVED_BYTES.label + probeBytes,
  };
}

function getCardFootprint({ agentId, digest, profile }: CardRecord): Footprint {
  const footprint =
    profile.bytes >= MIN_CACHED_CARD_BYTES
      ? largeProfileFootprints.getOrInsertComputed(profile, estimateProfileFootprint)
      : getSmallProfileFootprint(profile);
  const recordBytes =
    footprint.recordBytes + estimateValueBytes({ agentId, digest, profile: null });
  return { ...footprint, recordBytes };
}

function estimateProfileFootprint(profile: CardProfile): Footprint {
  return { ...estimateSearchFootprint(profile), recordBytes: estimateValueBytes(profile) };
}

/** What the registry's index and the search index use for a card. */
function estimateSearchFootprint(profile: CardProfile): Footprint {
  const { skillIds, skillNames, tags, aliases, declared } = profile;
  const size = profile.searchSize ?? estimateSearchSize(profile);
  const keyCount = new Set([...skillIds, ...skillNames, ...tags]).size;
  let derivedBytes =
    DERIVED_BYTES.card + keyCount * DERIVED_BYTES.capability + 2 * size.labelLength;
  derivedBytes += Object.keys(aliases ?? {}).length * DERIVED_BYTES.alias;
  let indexBytes =
    size.passages * INDEX_BYTES.passage +
    size.postings * INDEX_BYTES.posting +
    size.terms * INDEX_BYTES.term +
    size.termLength * INDEX_BYTES.termCharacter;
  if (declared) {
    derivedBytes += DERIVED_BYTES.extendedCard + estimateValueBytes(declared);
    derivedBytes += declared.keys.length * DERIVED_BYTES.capability;
    indexBytes += declared.names.join('').length * INDEX_BYTES.declaredCharacter;
  }
  return { recordBytes: 0, derivedBytes, indexBytes, passageCount: size.passages };
}

/**
 * Assumes typical word density. A 0.1.0 replica logs cards without `searchSize` during an upgrade.
 */
function estimateSearchSize({ bytes, skillIds, skillNames, tags }: CardProfile): SearchSize {
  const passages = 1 + Math.max(skillIds.length, skillNames.length);
  const terms = Math.max(tags.length, Math.ceil(bytes / 50));
  return {
    passages,
    postings: 2 * terms,
    terms,
    termLength: 7 * terms,
    labelLength: 40 * passages,
  };
}
