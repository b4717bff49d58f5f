import { STATUSES } from '../../domain/agents/agent.js';
import {
  getCapabilityRank,
  getOfflineTrust,
  type AgentView,
  type InstanceView,
} from '../../registry/agent-view.js';
import { TRUST_STATES, type TrustState } from '../../domain/signatures/trust.js';

/** Agent counts, updated incrementally so that a scrape never scans the registry. */
export class AgentCounts {
  readonly agents = createRecord(STATUSES, (): Record<TrustState, number> =>
    createRecord(TRUST_STATES, () => 0),
  );
  /** For each watched capability, the number of agents with a healthy instance that has it. */
  readonly healthyProviders: Map<string, number>;

  constructor(watchedCapabilities: string[], views: Iterable<AgentView> = []) {
    this.healthyProviders = new Map(watchedCapabilities.map((key) => [key, 0]));
    for (const view of views) this.updateCounts(view, 1);
  }

  applyChange(before: AgentView | undefined, after: AgentView | undefined): void {
    if (before) this.updateCounts(before, -1);
    if (after) this.updateCounts(after, 1);
  }

  private updateCounts(view: AgentView, delta: 1 | -1): void {
    const [bestInstance] = view.instances;
    this.agents[bestInstance?.status ?? 'offline'][bestInstance?.trust ?? getOfflineTrust(view)] +=
      delta;

    for (const [key, count] of this.healthyProviders)
      if (isHealthyProvider(view, key)) this.healthyProviders.set(key, count + delta);
  }
}

function isHealthyProvider({ cards, instances }: AgentView, key: string): boolean {
  const providers = new Set(cards.filter((card) => getCapabilityRank(card, key) !== undefined));
  if (providers.size === 0) return false;
  const isProvider = ({ card }: InstanceView): boolean => providers.has(card);
  for (const instance of instances) {
    // The healthy instances are first.
    if (instance.status !== 'healthy') break;
    if (isProvider(instance) || instance.alternatives.some(isProvider)) return true;
  }
  return false;
}

function createRecord<Key extends string, Value>(
  keys: readonly Key[],
  create: () => Value,
): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, create()])) as Record<Key, Value>;
}
