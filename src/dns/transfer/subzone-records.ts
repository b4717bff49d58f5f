import { TopK } from '../../common/top-k.js';
import { DEFAULT_NAMESPACE, getAgentId } from '../../domain/agents/namespace.js';
import { getServiceName } from '../../domain/cards/names.js';
import type { InstanceView } from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';
import { encodeName, prefixLength8, type Bytes } from '../wire/bytes.js';
import { QUESTION_NAME, type DnsRecord } from '../wire/record.js';
import type { AgentRecords } from '../zone/agent-records.js';
import { applyTrafficSplits } from '../zone/answer-weights.js';
import type { Apex } from '../zone/apex.js';
import { listInstanceKeys } from './card-groups.js';
import { createHealthyFilter, matchesInstance } from '../zone/healthy-filter.js';
import { ADDRESSES_NAME } from '../zone/hosts.js';
import { hasInstanceName, type Subzone } from '../zone/subzone.js';
import {
  compareInstanceOrder,
  getInstanceOrder,
  isPublicAgent,
  type InstanceOrder,
} from './published-agent.js';
import type { SortedPostings } from './sorted-postings.js';
import {
  ALL_CAPABILITIES,
  type IndexedAgent,
  type InstanceGroup,
  type ZoneIndex,
} from './zone-index.js';

/**
 * A secondary cannot truncate a record set, so each must fit in a message with any question, OPT
 * and signature.
 */
const MAX_SET_BYTES = 60_000;
const MAX_SET_RECORDS = 2048;
/** The records of a smaller service are cheaper to build than to cache. */
const MIN_CACHED_GROUP_COUNT = 100;

/** Returns the cached records of service `term`, or the result of `buildRecords`. */
export type ServiceCache = (term: string, buildRecords: () => Bytes[]) => Bytes[];

/**
 * Builds the records of one subzone at one version of the zone. They are complete records, for
 * messages whose question is the zone's name. No two methods return the same record.
 */
export class SubzoneRecords {
  /** The values of `isPublic` that the viewer may see. */
  private readonly visibilities: boolean[];

  constructor(
    private readonly subzone: Subzone,
    readonly index: ZoneIndex,
    private readonly records: AgentRecords,
    private readonly apex: Apex,
    private readonly readServiceCache: ServiceCache,
  ) {
    this.visibilities = subzone.viewer.canReadInternal ? [true, false] : [true];
  }

  /** Yields every record, in small batches. */
  *generateBatches(): Generator<Bytes[]> {
    const { namespace } = this.subzone;
    yield this.buildIndexRecords();
    for (const { match } of this.index.listAgents(namespace)) {
      if (!this.isVisible(match)) continue;
      yield this.buildAgentRecords(match);
      for (const instance of match.instances) yield this.buildInstanceRecords(match, instance);
    }
    for (const term of this.index.services.listTerms(namespace))
      yield this.getServiceRecords(term, this.listServiceGroups(term));

    const apexAddresses = this.apex.getAddresses(namespace);
    for (const label of apexAddresses.keys()) yield this.buildAddressRecords(label);
    for (const label of this.index.addresses.listTerms(namespace))
      if (!apexAddresses.has(label)) yield this.buildAddressRecords(label);
  }

  /** Returns undefined if the viewer sees no record of the agent, which is in this namespace. */
  findAgent(agentKey: string): IndexedAgent | undefined {
    const agent = this.index.findAgent(agentKey);
    return agent && this.isVisible(agent.match) ? agent : undefined;
  }

  /** Outside `default`, `_index._agents` exists only while the viewer can see an agent. */
  buildIndexRecords(): Bytes[] {
    const exists =
      this.subzone.namespace === DEFAULT_NAMESPACE ||
      this.findFirstValue(this.index.services, ALL_CAPABILITIES);
    return exists ? withOwnerName(this.encodeOwner('_index._agents'), [this.apex.index]) : [];
  }

  /** The records at the agent's own name. */
  buildAgentRecords(match: Match): Bytes[] {
    const name = this.encodeOwner(getAgentId(match.view.agent.id));
    const instances = selectBestInstances(match.instances, this.records.getTargetKey);
    return [
      ...withOwnerName(name, this.records.buildSvcbRecords(instances)),
      ...withOwnerName(name, this.records.buildAgentTxtRecords(match)),
    ];
  }

  /** The instance's own records, below each of its services. */
  buildInstanceRecords({ view }: Match, instance: InstanceView): Bytes[] {
    const { id } = instance.record;
    const instanceRecords = [
      ...this.records.buildInstanceSrvRecords(view, instance),
      this.records.buildInstanceTxtRecord(view, instance),
    ];
    return [undefined, ...listInstanceKeys(instance)]
      .filter((capability) => hasInstanceName(id, capability, this.subzone.origin))
      .flatMap((capability) =>
        withOwnerName(
          prefixLength8(id) + this.encodeOwner(getServiceName(capability)),
          instanceRecords,
        ),
      );
  }

  /**
   * The groups that determine the records of service `term`. A posting is sorted, so no group that
   * follows `MAX_SET_RECORDS` distinct targets can have one of the best instances.
   */
  listServiceGroups(term: string): InstanceGroup[] {
    const groups: InstanceGroup[] = [];
    for (const isPublic of this.visibilities) {
      const targets = new Set<Bytes>();
      for (const group of this.index.services.listValues(this.subzone.namespace, term, isPublic)) {
        groups.push(group);
        targets.add(this.records.getTargetKey(group.bestInstance));
        if (targets.size === MAX_SET_RECORDS) break;
      }
    }
    return groups;
  }

  /** `groups` is the result of `listServiceGroups(term)`. */
  getServiceRecords(term: string, groups: readonly InstanceGroup[]): Bytes[] {
    const buildRecords = (): Bytes[] => this.buildServiceRecords(term, groups);
    return groups.length < MIN_CACHED_GROUP_COUNT
      ? buildRecords()
      : this.readServiceCache(term, buildRecords);
  }

  buildAddressRecords(label: string): Bytes[] {
    const address =
      this.apex.getAddresses(this.subzone.namespace).get(label) ??
      this.findFirstValue(this.index.addresses, label);
    return address ? [this.encodeOwner(`${label}.${ADDRESSES_NAME}`) + address.record] : [];
  }

  private buildServiceRecords(term: string, groups: readonly InstanceGroup[]): Bytes[] {
    const capability = term === ALL_CAPABILITIES ? undefined : term;
    const name = this.encodeOwner(getServiceName(capability));
    const instances = groups.flatMap((group) => group.instances);
    const ptrRecords = this.records.buildPtrRecords(
      selectBestInstances(instances),
      name,
      capability,
      this.subzone.origin,
    );
    return [...this.buildSrvSet(name, capability, instances), ...withOwnerName(name, ptrRecords)];
  }

  /** Splits are applied after the set is truncated, so that they hold for the remaining records. */
  private buildSrvSet(
    name: Bytes,
    capability: string | undefined,
    instances: readonly InstanceView[],
  ): Bytes[] {
    const selected = selectBestInstances(instances, this.records.getTargetKey);
    const records = withOwnerName(name, this.records.buildSrvRecords(selected));
    const weighted = applyTrafficSplits(selected.slice(0, records.length), {
      getView: (agentKey) => this.index.findAgent(agentKey)?.match.view,
      isEligible: (view, instance) =>
        matchesInstance(view, instance, this.subzone.viewer, createHealthyFilter(capability)),
      getKey: this.records.getTargetKey,
    });
    return weighted ? withOwnerName(name, this.records.buildSrvRecords(weighted)) : records;
  }

  private isVisible(match: Match): boolean {
    return this.visibilities.includes(isPublicAgent(match));
  }

  private findFirstValue<Value>(postings: SortedPostings<Value>, term: string): Value | undefined {
    for (const isPublic of this.visibilities)
      for (const value of postings.listValues(this.subzone.namespace, term, isPublic)) return value;
    return undefined;
  }

  /** Encodes `name` below the origin, with a pointer in place of the zone's name. */
  private encodeOwner(name: string): Bytes {
    const relativeName = `${name}.${this.subzone.origin}`.slice(0, -`.${this.apex.zone}`.length);
    return encodeName(relativeName).slice(0, -1) + QUESTION_NAME;
  }
}

/** The leading `records` that fit in `MAX_SET_BYTES`, each prefixed with `owner`. */
export function withOwnerName(owner: Bytes, records: readonly DnsRecord[]): Bytes[] {
  let remainingBytes = MAX_SET_BYTES;
  return records
    .filter(({ bytes }) => (remainingBytes -= QUESTION_NAME.length + bytes.length) >= 0)
    .map(({ bytes }) => owner + bytes);
}

/** Returns up to `MAX_SET_RECORDS` instances, best first. With `getKey`, one for each key. */
function selectBestInstances(
  instances: readonly InstanceView[],
  getKey?: (instance: InstanceView) => unknown,
): InstanceView[] {
  const topK = new TopK<[InstanceOrder, InstanceView]>(
    MAX_SET_RECORDS,
    (a, b) => compareInstanceOrder(a[0], b[0]),
    getKey && (([, instance]) => getKey(instance)),
  );
  for (const instance of instances) topK.add([getInstanceOrder(instance), instance]);
  return topK.toSorted().map(([, instance]) => instance);
}
