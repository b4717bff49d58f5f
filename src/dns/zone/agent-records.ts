import { Injectable } from '@nestjs/common';
import type { InstanceRecord } from '../../domain/agents/agent.js';
import { getAgentId, getNamespace, getNamespaceZone } from '../../domain/agents/namespace.js';
import { getTrafficSplit } from '../../domain/agents/traffic-split.js';
import { getServiceName } from '../../domain/cards/names.js';
import { deduplicate } from '../../common/collections.js';
import { Settings } from '../../platform/config/settings.js';
import { buildCardUrl, toInstanceEntry } from '../../registry/entry.js';
import {
  hasAssumedHealth,
  getCapabilities,
  type AgentView,
  type InstanceView,
} from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';
import { computeSplitWeights, type SplitWeight } from '../../registry/split-weights.js';
import { prefixLength8, encodeName, encodeUint16, type Bytes } from '../wire/bytes.js';
import { TYPE } from '../wire/codes.js';
import { encodeRecord, type DnsRecord } from '../wire/record.js';
import { getEndpoint, toTarget, type Target } from './hosts.js';
import { getInstanceRank, InstanceTopK } from './instance-top-k.js';
import { hasInstanceName } from './subzone.js';
import { encodeAgentBinding } from './svcb.js';
import { encodeAttributes, joinWithinLimit } from './txt.js';

const MAX_PRIORITY = 65_535;
const TXT_WEIGHT_DIGITS = 6;

/** Builds the records of healthy instances, for both queries and transfers. */
@Injectable()
export class AgentRecords {
  private readonly targets = new WeakMap<InstanceRecord, Target>();
  /** Cached, so that reading the records of every instance takes linear time. */
  private readonly splitWeights = new WeakMap<AgentView, ReturnType<typeof computeSplitWeights>>();

  constructor(private readonly settings: Settings) {}

  buildSrvRecords(instances: readonly InstanceView[]): DnsRecord[] {
    const priorityOffset = getAssumedPriorityOffset(instances);
    return instances.map((instance) => {
      const { portAndName, glue } = this.getTarget(instance);
      const priority = instance.priority + (hasAssumedHealth(instance) ? priorityOffset : 0);
      const data =
        encodeUint16(Math.min(priority, MAX_PRIORITY)) +
        encodeUint16(instance.weight) +
        portAndName;
      return this.buildRecord(instance, TYPE.SRV, data, glue);
    });
  }

  /**
   * `service` is the name of `capability` below `origin`, or a pointer to it. If an instance's name
   * below that would be too long, the record points to its name without a capability.
   */
  buildPtrRecords(
    instances: readonly InstanceView[],
    service: Bytes,
    capability: string | undefined,
    origin: string,
  ): DnsRecord[] {
    const fallbackService = encodeName(`${getServiceName()}.${origin}`);
    return instances.map((instance) => {
      const { id } = instance.record;
      const parent = hasInstanceName(id, capability, origin) ? service : fallbackService;
      return this.buildRecord(instance, TYPE.PTR, prefixLength8(id) + parent);
    });
  }

  /** The SRV record at the instance's own name. */
  buildInstanceSrvRecords(view: AgentView, instance: InstanceView): DnsRecord[] {
    const splitWeight = this.getSplitWeight(view, instance);
    return this.buildSrvRecords([
      splitWeight ? { ...instance, weight: splitWeight.rounded } : instance,
    ]);
  }

  buildInstanceTxtRecord(view: AgentView, instance: InstanceView): DnsRecord {
    const splitWeight = this.getSplitWeight(view, instance);
    const { url, binding, protocolVersion, tenant = '', trust } = toInstanceEntry(instance);
    const attributes = {
      txtvers: '1',
      agent: getAgentId(instance.record.agentId),
      url,
      card: buildCardUrl(instance.card, this.settings.publicUrl),
      binding,
      version: protocolVersion,
      tenant,
      trust,
      weight: splitWeight ? String(Number(splitWeight.exact.toPrecision(TXT_WEIGHT_DIGITS))) : '',
    };
    return this.buildRecord(instance, TYPE.TXT, encodeAttributes(attributes));
  }

  buildSvcbRecords(instances: readonly InstanceView[]): DnsRecord[] {
    // SVCB priorities start at 1, because 0 means AliasMode.
    const ranks = deduplicate(instances.map(getInstanceRank)).sort((a, b) => a - b);
    const priorities = new Map(ranks.map((rank, index) => [rank, index + 1]));
    return instances.map((instance) => {
      const target = this.getTarget(instance);
      const url = buildCardUrl(instance.card, this.settings.publicUrl);
      const priority = priorities.get(getInstanceRank(instance)) ?? 1;
      const data = encodeAgentBinding(priority, target, { url, digest: instance.card.digest });
      return this.buildRecord(instance, TYPE.SVCB, data, target.glue);
    });
  }

  buildAgentTxtRecords({ instances: [bestInstance], card }: Match): DnsRecord[] {
    if (!bestInstance) return [];
    const attributes = {
      capabilities: joinWithinLimit('capabilities', getCapabilities(card)),
      version: card.profile.version,
      url: bestInstance.record.url,
    };
    return [this.buildRecord(bestInstance, TYPE.TXT, encodeAttributes(attributes))];
  }

  getTarget({ record }: InstanceView): Target {
    let target = this.targets.get(record);
    if (!target) {
      const { zone, ttl } = this.settings.dns;
      const namespaceZone = getNamespaceZone(getNamespace(record.agentId), zone);
      target = toTarget(getEndpoint(record), { zone: namespaceZone, ttl });
      this.targets.set(record, target);
    }
    return target;
  }

  /** SRV and SVCB have one record for each host and port. */
  readonly getTargetKey = (instance: InstanceView): Bytes => this.getTarget(instance).portAndName;

  /** For SRV and SVCB. */
  createTopKByTarget(getTieBreaker: (instance: InstanceView) => number): InstanceTopK {
    return new InstanceTopK(this.getTargetKey, getTieBreaker, getUrlPrefix);
  }

  /** For PTR. */
  createTopKByInstance(getTieBreaker: (instance: InstanceView) => number): InstanceTopK {
    return new InstanceTopK((instance) => instance, getTieBreaker);
  }

  private getSplitWeight(view: AgentView, instance: InstanceView): SplitWeight | undefined {
    if (!getTrafficSplit(view.agent)) return undefined;
    return this.splitWeights
      .getOrInsertComputed(view, () => computeSplitWeights({ view, instances: view.instances }))
      ?.get(instance);
  }

  private buildRecord(instance: InstanceView, type: number, data: Bytes, glue?: Bytes): DnsRecord {
    const bytes = encodeRecord(type, this.settings.dns.ttl, data);
    return { bytes, rank: getInstanceRank(instance), weight: instance.weight, glue };
  }
}

/** The URL up to its path. It determines the target, and takes no parsing. */
function getUrlPrefix({ record: { url } }: InstanceView): string {
  const pathIndex = url.indexOf('/', url.indexOf('//') + 2);
  return pathIndex < 0 ? url : url.slice(0, pathIndex);
}

/**
 * SRV clients order by priority only, so instances of assumed health need a higher value than all
 * others.
 */
function getAssumedPriorityOffset(instances: readonly InstanceView[]): number {
  let maxKnownPriority = -1;
  let minAssumedPriority = MAX_PRIORITY;
  for (const instance of instances) {
    const { priority } = instance;
    if (hasAssumedHealth(instance)) minAssumedPriority = Math.min(minAssumedPriority, priority);
    else maxKnownPriority = Math.max(maxKnownPriority, priority);
  }
  return Math.max(0, maxKnownPriority + 1 - minAssumedPriority);
}
