import { Injectable } from '@nestjs/common';
import type { Viewer } from '../../domain/agents/access.js';
import { RESERVED_AGENT_ID } from '../../domain/agents/agent.js';
import { DEFAULT_NAMESPACE, toAgentKey } from '../../domain/agents/namespace.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { InstanceView } from '../../registry/agent-view.js';
import { intersectPostings, listSlots, type Posting } from '../../registry/index/postings.js';
import {
  countCapabilityRows,
  hasMatchingAgent,
  listCandidateRows,
} from '../../registry/index/queries.js';
import { selectRows } from '../../registry/index/selection.js';
import { matchAgent, type Filter } from '../../registry/match.js';
import { TYPE } from '../wire/codes.js';
import { QUESTION_NAME, createUnrankedRecord, type DnsRecord } from '../wire/record.js';
import { AgentRecords } from './agent-records.js';
import { applyTrafficSplits } from './answer-weights.js';
import { Apex } from './apex.js';
import { HEALTHY_FILTER, createHealthyFilter, matchesInstance } from './healthy-filter.js';
import { fromAddressLabel, type HostAddress } from './hosts.js';
import { ServiceInstances } from './service-instances.js';
import {
  createNamespaceSubzone,
  createRootSubzone,
  NAMESPACES_LABEL,
  type Subzone,
} from './subzone.js';

/** The records at a name, by type. An empty non-terminal has none. */
export type ZoneNode = Partial<Record<number, () => DnsRecord[]>>;

export interface LookupResult {
  /** Absent if the name does not exist for this viewer. */
  node?: ZoneNode;
  /** Whether the result is still valid. Absent if the result should not be cached. */
  isCurrent?: () => boolean;
}

const EMPTY_NODE: ZoneNode = {};
const NOT_FOUND: LookupResult = {};

/** Resolves the names in the zone to their records. */
@Injectable()
export class Zone {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly records: AgentRecords,
    private readonly apex: Apex,
  ) {}

  /** `labels` are relative to the zone's name, and `viewer` selects their namespace. */
  lookUpName(labels: readonly string[], viewer: Viewer): LookupResult {
    const { zone } = this.apex;
    if (labels.length === 0) return { node: this.buildApexNode() };
    if (labels.at(-1) !== NAMESPACES_LABEL)
      return this.lookUpInSubzone(labels, createRootSubzone(viewer, zone));
    // `default._ns` always exists, so `_ns` does.
    if (labels.length === 1) return { node: EMPTY_NODE };
    return this.lookUpInSubzone(labels.slice(0, -2), createNamespaceSubzone(viewer, zone));
  }

  private lookUpInSubzone(labels: readonly string[], subzone: Subzone): LookupResult {
    const [first, second, third] = labels;
    if (first === undefined) return this.lookUpFixedName(EMPTY_NODE, subzone);

    const capability = labels.at(-1) === '_tcp' ? undefined : labels.at(-1);
    const service = capability === undefined ? labels : labels.slice(0, -1);
    if (service.at(-1) === '_tcp') {
      if (service.length === 1) return this.lookUpServiceParent(capability, subzone);
      if (service.length === 2 && first === '_a2a') return this.lookUpService(capability, subzone);
      if (service.length === 3 && second === '_a2a')
        return this.lookUpInstance(first, capability, subzone.viewer);
      return NOT_FOUND;
    }

    switch (labels.length) {
      case 1:
        if (first === '_agents') return this.lookUpFixedName(EMPTY_NODE, subzone);
        return first === RESERVED_AGENT_ID
          ? this.lookUpHosts(subzone)
          : this.lookUpAgent(first, subzone);
      case 2:
        if (first === 'ip' && second === RESERVED_AGENT_ID)
          return this.lookUpAddressParent(subzone);
        if (first !== '_index' || second !== '_agents') return NOT_FOUND;
        return this.lookUpFixedName({ [TYPE.SVCB]: () => [this.apex.index] }, subzone);
      case 3:
        return second === 'ip' && third === RESERVED_AGENT_ID
          ? this.lookUpAddress(first, subzone)
          : NOT_FOUND;
      default:
        return NOT_FOUND;
    }
  }

  private buildApexNode(): ZoneNode {
    return {
      [TYPE.SOA]: () => [createUnrankedRecord(this.apex.soa)],
      [TYPE.NS]: () => this.apex.nameServers,
    };
  }

  /**
   * A name that every namespace has. Outside `default` it exists only while the viewer can see an
   * agent, so that it does not disclose the namespace.
   */
  private lookUpFixedName(node: ZoneNode, subzone: Subzone): LookupResult {
    if (subzone.namespace === DEFAULT_NAMESPACE) return { node };
    const allAgents = this.lookUpServiceParent(undefined, subzone);
    return { ...allAgents, node: allAgents.node && node };
  }

  /** `_a2a._tcp.<capability>`. */
  private lookUpService(capability: string | undefined, subzone: Subzone): LookupResult {
    const { origin, viewer } = subzone;
    const parent = this.lookUpServiceParent(capability, subzone);
    if (!parent.node) return parent;

    const filter = createHealthyFilter(capability);
    const service = new ServiceInstances(this.registry, viewer, capability);
    const node = {
      [TYPE.SRV]: () => {
        const selected = service.selectInstances(this.records.createTopKByTarget(Math.random));
        return this.records.buildSrvRecords(this.applySplits(selected, viewer, filter));
      },
      [TYPE.PTR]: () => {
        const selected = service.selectInstances(this.records.createTopKByInstance(Math.random));
        const instances = this.applySplits(selected, viewer, filter, ({ record }) => record.id);
        return this.records.buildPtrRecords(instances, QUESTION_NAME, capability, origin);
      },
    };
    return { node, isCurrent: () => service.isCurrent() };
  }

  private applySplits(
    selected: InstanceView[],
    viewer: Viewer,
    filter: Filter,
    getKey = this.records.getTargetKey,
  ): InstanceView[] {
    const weighted = applyTrafficSplits(selected, {
      getView: (agentId) => this.registry.get(agentId),
      isEligible: (view, instance) => matchesInstance(view, instance, viewer, filter),
      getKey,
    });
    return weighted ?? selected;
  }

  /** An ancestor of `_a2a._tcp.<capability>`. It exists if and only if that name exists. */
  private lookUpServiceParent(capability: string | undefined, subzone: Subzone): LookupResult {
    const { index } = this.registry;
    if (capability !== undefined && countCapabilityRows(index, capability) === 0) return NOT_FOUND;
    const exists = hasMatchingAgent(index, subzone.viewer, createHealthyFilter(capability));
    return { node: exists ? EMPTY_NODE : undefined, isCurrent: this.createChangeCheck(capability) };
  }

  /** The check returns true until an agent with `capability` changes, or any agent without one. */
  private createChangeCheck(capability?: string): () => boolean {
    const generation = this.registry.getGeneration(capability);
    return () => generation.isCurrent;
  }

  private lookUpInstance(id: string, capability: string | undefined, viewer: Viewer): LookupResult {
    const { fields, rows } = this.registry.index;
    const [slot] = listSlots(fields.instanceId.get(id));
    const row = slot === undefined ? undefined : rows.get(slot);
    const [view, instance] = [row?.agent.view, row?.instance];
    if (
      !view ||
      !instance ||
      !matchesInstance(view, instance, viewer, createHealthyFilter(capability))
    )
      return NOT_FOUND;
    return {
      node: {
        [TYPE.SRV]: () => this.records.buildInstanceSrvRecords(view, instance),
        [TYPE.TXT]: () => [this.records.buildInstanceTxtRecord(view, instance)],
      },
    };
  }

  /** One label is an agent's id, the parent of a capability's names, or both. */
  private lookUpAgent(label: string, subzone: Subzone): LookupResult {
    const { namespace, viewer } = subzone;
    const agentKey = toAgentKey(namespace, label);
    const view = this.registry.get(agentKey);
    const parent = this.lookUpServiceParent(label, subzone);
    if (!view && !parent.isCurrent) return NOT_FOUND;

    const match = view && matchAgent(view, viewer, HEALTHY_FILTER);
    const node = match && {
      [TYPE.SVCB]: () => {
        const topK = this.records.createTopKByTarget(Math.random).addInstances(match.instances);
        return this.records.buildSvcbRecords(
          this.applySplits(topK.listInstances(), viewer, HEALTHY_FILTER),
        );
      },
      [TYPE.TXT]: () => this.records.buildAgentTxtRecords(match),
    };
    const isParentCurrent = node ? () => true : this.createChangeCheck(label);
    return {
      node: node ?? parent.node,
      isCurrent: () => this.registry.get(agentKey) === view && isParentCurrent(),
    };
  }

  private lookUpHosts(subzone: Subzone): LookupResult {
    const { node, isCurrent } = this.lookUpAddressParent(subzone);
    return { node: node ?? this.lookUpServiceParent(RESERVED_AGENT_ID, subzone).node, isCurrent };
  }

  private lookUpAddressParent(subzone: Subzone): LookupResult {
    const { namespace, viewer } = subzone;
    const { index } = this.registry;
    const exists =
      this.apex.getAddresses(namespace).size > 0 ||
      !intersectPostings(selectRows(index, viewer, HEALTHY_FILTER), [
        index.fields.flag.get('hasAddress'),
      ]).isEmpty();
    return { node: exists ? EMPTY_NODE : undefined, isCurrent: this.createChangeCheck() };
  }

  /**
   * Only addresses in use have a name. Otherwise anyone could make a name in this zone resolve to
   * any address.
   */
  private lookUpAddress(label: string, subzone: Subzone): LookupResult {
    const { namespace, viewer } = subzone;
    const apexAddress = this.apex.getAddresses(namespace).get(label);
    const posting = this.registry.index.fields.address.get(fromAddressLabel(label));
    if (!apexAddress && posting === undefined) return NOT_FOUND;
    const address = apexAddress ?? this.findAddressInUse(label, posting, viewer);
    const node = address && { [address.type]: () => [createUnrankedRecord(address.record)] };
    return { node, isCurrent: this.createChangeCheck() };
  }

  private findAddressInUse(
    label: string,
    posting: Posting | undefined,
    viewer: Viewer,
  ): HostAddress | undefined {
    const { index } = this.registry;
    for (const slot of listCandidateRows(index, viewer, HEALTHY_FILTER, posting)) {
      const { agent, instance } = index.rows.get(slot);
      if (!instance || !matchesInstance(agent.view, instance, viewer, HEALTHY_FILTER)) continue;
      const { address } = this.records.getTarget(instance);
      return address?.label === label ? address : undefined;
    }
    return undefined;
  }
}
