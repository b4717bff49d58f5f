import { sum } from '../../common/collections.js';
import type { AgentRecord, TrafficSplit } from './agent.js';

export const MAX_SPLIT_VERSIONS = 20;
/** Percentages are multiples of this. */
export const PERCENT_STEP = 0.01;

export interface VersionedWeight {
  version: string;
  weight: number;
}

/** A local split takes precedence over that of an imported agent's source. */
export function getTrafficSplit({ trafficSplit, origin }: AgentRecord): TrafficSplit | undefined {
  return trafficSplit ?? origin?.trafficSplit;
}

/** Returns `version` if `split` names it. The other versions form one group, keyed by undefined. */
export function getVersionGroup(split: TrafficSplit, version: string): string | undefined {
  return Object.hasOwn(split, version) ? version : undefined;
}

/** 100 minus the sum of `percentages`, without floating-point residue. */
export function getRemainingPercent(percentages: readonly number[]): number {
  return Math.round((100 - sum(percentages)) / PERCENT_STEP) * PERCENT_STEP;
}

/**
 * Returns each instance's fraction of the traffic to `instances`. The fractions sum to 1, unless
 * every `weight` is 0.
 *
 * A version in `split` gets its percentage, and the other versions share the remainder, including
 * the percentage of any version without a positive `weight`. If there are no other versions, the
 * percentages are scaled to 100. If they are all 0, `split` is ignored, so that the agent stays
 * available. Within a group, traffic is proportional to `weight`.
 */
export function computeShares(
  split: TrafficSplit,
  instances: readonly VersionedWeight[],
): number[] {
  const weightByGroup = new Map<string | undefined, number>();
  for (const { version, weight } of instances) {
    const group = getVersionGroup(split, version);
    if (weight > 0) weightByGroup.set(group, (weightByGroup.get(group) ?? 0) + weight);
  }
  const percentByGroup = new Map<string | undefined, number>(
    Object.entries(split).filter(([version]) => weightByGroup.has(version)),
  );
  if (weightByGroup.has(undefined))
    percentByGroup.set(undefined, getRemainingPercent([...percentByGroup.values()]));

  const totalPercent = sum(percentByGroup.values());
  const totalWeight = sum(weightByGroup.values());
  return instances.map(({ version, weight }) => {
    if (weight === 0) return 0;
    if (totalPercent === 0) return weight / totalWeight;
    const group = getVersionGroup(split, version);
    const groupShare = (percentByGroup.get(group) as number) / totalPercent;
    return (groupShare * weight) / (weightByGroup.get(group) as number);
  });
}

/** Returns a function that ranks versions by descending percentage, and unnamed ones first in a tie. */
export function createVersionRanker(split: TrafficSplit): (version: string) => number {
  const unnamedPercent = getRemainingPercent(Object.values(split)) + PERCENT_STEP / 2;
  return (version) =>
    Object.hasOwn(split, version) ? -(split[version] as number) : -unnamedPercent;
}
