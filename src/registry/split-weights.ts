import { sum } from '../common/collections.js';
import type { TrafficSplit } from '../domain/agents/agent.js';
import { MAX_WEIGHT, roundWeights } from '../domain/agents/integer-weights.js';
import { computeShares, getTrafficSplit } from '../domain/agents/traffic-split.js';
import { getStatusRank, type InstanceView } from './agent-view.js';
import type { Match } from './match.js';

/** An instance's weight under a traffic split. */
export interface SplitWeight {
  /** Comparable with the weights of other agents: a split preserves the total of each tier. */
  exact: number;
  /** Comparable only within the agent and the priority. */
  rounded: number;
}

export type WeightedInstance = [instance: InstanceView, weight: number];

/**
 * Applies the agent's split to the healthy instances of a match, so that it holds under any filter.
 * Returns undefined if the agent has no split.
 */
export function computeSplitWeights({
  view,
  instances,
}: Pick<Match, 'view' | 'instances'>): Map<InstanceView, SplitWeight> | undefined {
  const split = getTrafficSplit(view.agent);
  if (!split) return undefined;
  const weights = new Map<InstanceView, SplitWeight>();
  const healthy = instances.filter(({ status }) => status === 'healthy');
  for (const samePriority of Map.groupBy(healthy, ({ priority }) => priority).values()) {
    // Callers never choose between proven and assumed health by weight, so each is a tier.
    const tiers = [...Map.groupBy(samePriority, getStatusRank).values()];
    const weighted = tiers.flatMap((tier) => divideWeight(split, tier, sumWeights(tier)).flat());
    const roundedWeights = roundWeights(
      weighted.map(([, weight]) => weight),
      MAX_WEIGHT,
    );
    for (const [index, [instance, exact]] of weighted.entries())
      weights.set(instance, { exact, rounded: roundedWeights[index] as number });
  }
  return weights;
}

/**
 * Divides `totalWeight` among `tier` according to `split`. The result is grouped by version, so that
 * rounding consecutive weights preserves each version's total.
 */
export function divideWeight(
  split: TrafficSplit,
  tier: readonly InstanceView[],
  totalWeight: number,
): WeightedInstance[][] {
  const shares = computeShares(
    split,
    tier.map(({ card, weight }) => ({ version: card.profile.version, weight })),
  );
  const weighted = tier.map((instance, index): WeightedInstance => [
    instance,
    (shares[index] as number) * totalWeight,
  ]);
  return [...Map.groupBy(weighted, ([{ card }]) => card.profile.version).values()];
}

export function sumWeights(instances: readonly InstanceView[]): number {
  return sum(instances.map(({ weight }) => weight));
}
