import { sum } from '../../common/collections.js';
import { compareText } from '../../common/text.js';
import type { TrafficSplit } from '../../domain/agents/agent.js';
import {
  MAX_WEIGHT,
  roundWeights,
  scaleWeightsToMax,
} from '../../domain/agents/integer-weights.js';
import { getTrafficSplit, getVersionGroup } from '../../domain/agents/traffic-split.js';
import type { AgentView, InstanceView } from '../../registry/agent-view.js';
import { divideWeight, sumWeights, type WeightedInstance } from '../../registry/split-weights.js';
import { getInstanceRank } from './instance-top-k.js';

/** HAProxy divides an SRV weight by this and rounds up, so only its multiples keep their ratios. */
const WEIGHT_UNIT = 256;
const MAX_UNIT_COUNT = Math.floor(MAX_WEIGHT / WEIGHT_UNIT);

/** The instances from which an answer was selected. */
export interface AnswerCandidates {
  /** May return undefined for an agent that has no traffic split. */
  getView: (agentId: string) => AgentView | undefined;
  isEligible: (view: AgentView, instance: InstanceView) => boolean;
  /** An answer has one record for each key. */
  getKey: (instance: InstanceView) => unknown;
}

/**
 * Applies traffic splits to the instances of one answer, and returns copies with the resulting
 * weights, in order of rank. Returns undefined if none of their agents has a split.
 *
 * `selected` may be a sample, so an instance is added for each version that it lacks. Every weight
 * of an affected rank is scaled by the same factor, which preserves each agent's share.
 */
export function applyTrafficSplits(
  selected: readonly InstanceView[],
  candidates: AnswerCandidates,
): InstanceView[] | undefined {
  const splitAgents = new Map<string, SplitAgent>();
  for (const { record } of selected) {
    const view = candidates.getView(record.agentId);
    const split = view && getTrafficSplit(view.agent);
    if (!split || splitAgents.has(record.agentId)) continue;
    const instancesByRank = Map.groupBy(view.instances, getInstanceRank);
    splitAgents.set(record.agentId, { view, split, instancesByRank });
  }
  if (splitAgents.size === 0) return undefined;

  const usedKeys = new Set(selected.map(candidates.getKey));
  return [...Map.groupBy(selected, getInstanceRank)].flatMap(([rank, instances]) => {
    const tiers = [...Map.groupBy(instances, ({ record }) => record.agentId)];
    if (!tiers.some(([agentId]) => splitAgents.has(agentId))) return instances;
    const groups = tiers.flatMap(([agentId, tier]): WeightedInstance[][] => {
      const agent = splitAgents.get(agentId);
      if (!agent) return tier.map((instance) => [[instance, instance.weight]]);
      // Sorted, so that every replica rounds each instance's weight in the same direction.
      tier.sort((a, b) => compareText(a.record.id, b.record.id));
      const added = selectMissingVersions(agent, rank, tier, candidates, usedKeys);
      return divideWeight(agent.split, [...added, ...tier], sumWeights(tier));
    });
    const weights = toSrvWeights(groups.map((group) => group.map(([, weight]) => weight)));
    return groups.flat().map(([instance], index) => ({ ...instance, weight: weights[index] ?? 0 }));
  });
}

interface SplitAgent {
  view: AgentView;
  split: TrafficSplit;
  instancesByRank: Map<number, InstanceView[]>;
}

/** Returns an instance of each version group that `tier` lacks, and adds its key to `usedKeys`. */
function selectMissingVersions(
  { view, split, instancesByRank }: SplitAgent,
  rank: number,
  tier: readonly InstanceView[],
  { isEligible, getKey }: AnswerCandidates,
  usedKeys: Set<unknown>,
): InstanceView[] {
  const getGroup = ({ card }: InstanceView): string | undefined =>
    getVersionGroup(split, card.profile.version);
  const presentGroups = new Set(tier.map(getGroup));
  const added: InstanceView[] = [];
  for (const instance of instancesByRank.get(rank) ?? []) {
    if (instance.weight === 0 || presentGroups.has(getGroup(instance))) continue;
    if (usedKeys.has(getKey(instance)) || !isEligible(view, instance)) continue;
    presentGroups.add(getGroup(instance));
    usedKeys.add(getKey(instance));
    added.push(instance);
  }
  return added;
}

/** Uses multiples of `WEIGHT_UNIT`, unless the total of one of `groups` would be less than that. */
function toSrvWeights(groups: number[][]): number[] {
  const weights = groups.flat();
  const unitWeight = Math.max(...weights) / MAX_UNIT_COUNT;
  return groups.map(sum).every((total) => total === 0 || total >= unitWeight)
    ? roundWeights(weights, MAX_UNIT_COUNT).map((unitCount) => unitCount * WEIGHT_UNIT)
    : scaleWeightsToMax(weights, MAX_WEIGHT);
}
