// Which agents provide a capability. A state key is `<namespace>/<capability>`.
import type { CardRecord } from '../../domain/agents/agent.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import type { AgentChangeEvent } from '../../registry/agent-registry.js';
import {
  getCapabilities,
  listVariants,
  type AgentView,
  type InstanceView,
} from '../../registry/agent-view.js';
import type { AgentIndex } from '../../registry/index/agent-index.js';
import { listSlots } from '../../registry/index/postings.js';
import { getCapabilityClause } from '../../registry/index/selection.js';

export function parseStateKey(key: string): { namespace: string; capability: string } {
  const [namespace = '', capability = ''] = key.split('/');
  return { namespace, capability };
}

/** Returns an agent with a healthy instance for `key`: `preferredAgentKey` if that is one. */
export function findHealthyProvider(
  index: AgentIndex,
  key: string,
  preferredAgentKey?: string,
): AgentView | undefined {
  const { namespace, capability } = parseStateKey(key);
  let provider: AgentView | undefined;
  for (const posting of getCapabilityClause(index, capability)) {
    for (const slot of listSlots(posting)) {
      const { instance, agentKey, agent } = index.rows.get(slot);
      if (instance?.status !== 'healthy' || getNamespace(agentKey) !== namespace) continue;
      if (preferredAgentKey === undefined || agentKey === preferredAgentKey) return agent.view;
      provider ??= agent.view;
    }
  }
  return provider;
}

/** The state keys of the healthy instances of `view`. */
export function listProvidedKeys({ agent, instances }: AgentView): string[] {
  return listStateKeys(agent.id, instances.flatMap(listHealthyCards));
}

/** The state keys for which a change may add or remove a provider, or change a provider's owner. */
export function listAffectedKeys({ before, after, instances, change }: AgentChangeEvent): string[] {
  const cards = instances.flatMap((instance) => {
    const oldCards = listHealthyCards(instance.before);
    const newCards = listHealthyCards(instance.after);
    return [...new Set(oldCards).symmetricDifference(new Set(newCards))];
  });
  if (before && after && before.agent.owner !== after.agent.owner) cards.push(...after.cards);
  return listStateKeys(change.subject, cards);
}

function listHealthyCards(instance: InstanceView | undefined): CardRecord[] {
  return instance?.status === 'healthy' ? listVariants(instance).map(({ card }) => card) : [];
}

function listStateKeys(agentKey: string, cards: CardRecord[]): string[] {
  const namespace = getNamespace(agentKey);
  return [...new Set(cards)].flatMap((card) =>
    getCapabilities(card).map((capability) => `${namespace}/${capability}`),
  );
}
