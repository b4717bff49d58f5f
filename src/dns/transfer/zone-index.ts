import { BTreeEx as BTree } from 'sorted-btree/extended/index.js';
import { compareText } from '../../common/text.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';
import type { AgentView, InstanceView } from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';
import type { AgentRecords } from '../zone/agent-records.js';
import { groupByCards, listInstanceKeys } from './card-groups.js';
import type { HostAddress } from '../zone/hosts.js';
import {
  compareInstanceOrder,
  getInstanceOrder,
  isPublicAgent,
  matchPublishedAgent,
} from './published-agent.js';
import { SortedPostings, type PostingOrder } from './sorted-postings.js';

/** The term of `_a2a._tcp`, which lists every instance. */
export const ALL_CAPABILITIES = '';

/** The instances of one agent that have the same cards. Its order is that of `bestInstance`. */
export interface InstanceGroup extends PostingOrder {
  bestInstance: InstanceView;
  instances: readonly InstanceView[];
}

export interface IndexedAgent {
  match: Match;
  groups: InstanceGroup[];
}

/**
 * The agents that have records in the zone, indexed by the record sets that they share. A clone
 * takes constant time, so each version of the zone has an index of its own.
 */
export class ZoneIndex {
  constructor(
    private readonly records: AgentRecords,
    private readonly agents = new BTree<string, IndexedAgent>(undefined, compareText),
    /** By capability. */
    readonly services = new SortedPostings<InstanceGroup>(),
    /** By label. */
    readonly addresses = new SortedPostings<HostAddress>(),
  ) {}

  get entryCount(): number {
    return this.agents.size + this.services.size + this.addresses.size;
  }

  clone(): ZoneIndex {
    const { records, agents, services, addresses } = this;
    return new ZoneIndex(records, agents.clone(), services.clone(), addresses.clone());
  }

  findAgent(agentKey: string): IndexedAgent | undefined {
    return this.agents.get(toSortKey(agentKey));
  }

  *listAgents(namespace: string): Generator<IndexedAgent> {
    const prefix = `${namespace}/`;
    for (const [sortKey, agent] of this.agents.entries(prefix)) {
      if (!sortKey.startsWith(prefix)) return;
      yield agent;
    }
  }

  /** An undefined `view` deletes the agent. Returns the number of entries written or deleted. */
  replaceAgent(agentKey: string, view: AgentView | undefined): number {
    const initialCount = this.entryCount;
    this.deleteAgent(agentKey);
    const remainingCount = this.entryCount;
    const match = matchPublishedAgent(view);
    if (match) this.insertAgent(agentKey, match);
    return initialCount + this.entryCount - 2 * remainingCount;
  }

  listAddresses({ instances }: InstanceGroup): HostAddress[] {
    return instances.flatMap((instance) => this.records.getTarget(instance).address ?? []);
  }

  private deleteAgent(agentKey: string): void {
    for (const group of this.findAgent(agentKey)?.groups ?? []) {
      for (const capability of listServiceTerms(group)) this.services.delete(capability, group);
      for (const { label } of this.listAddresses(group)) this.addresses.delete(label, group);
    }
    this.agents.delete(toSortKey(agentKey));
  }

  private insertAgent(agentKey: string, match: Match): void {
    const groups = Array.from(groupByCards(match.instances), (instances) =>
      createGroup(match, instances),
    );
    for (const group of groups) {
      for (const capability of listServiceTerms(group)) this.services.set(capability, group, group);
      for (const address of this.listAddresses(group))
        this.addresses.set(address.label, group, address);
    }
    this.agents.set(toSortKey(agentKey), { match, groups });
  }
}

export function listServiceTerms({ bestInstance }: InstanceGroup): string[] {
  return [ALL_CAPABILITIES, ...listInstanceKeys(bestInstance)];
}

function createGroup(match: Match, instances: InstanceView[]): InstanceGroup {
  const bestInstance = instances.reduce((best, instance) =>
    compareInstanceOrder(getInstanceOrder(instance), getInstanceOrder(best)) < 0 ? instance : best,
  );
  const { score, instanceId } = getInstanceOrder(bestInstance);
  const namespace = getNamespace(match.view.agent.id);
  return { namespace, isPublic: isPublicAgent(match), score, instanceId, bestInstance, instances };
}

/** Unlike an agent's key, it has a prefix in `default` too, so each namespace is one range. */
function toSortKey(agentKey: string): string {
  return `${getNamespace(agentKey)}/${getAgentId(agentKey)}`;
}
