import { deduplicate } from '../../common/collections.js';
import type { Warning } from '../../common/problem.js';
import { joinPath, quote } from '../../common/text.js';
import { canView, type Viewer } from '../../domain/agents/access.js';
import type { AgentRecord, TrafficSplit } from '../../domain/agents/agent.js';
import { getStatusRank, type InstanceView } from '../../registry/agent-view.js';

const MAX_LISTED_VERSIONS = 10;

/**
 * Warns of each version in `split` that cannot get its percentage. These are not errors, because a
 * split should be set before its canary starts. `instances` are sorted best first.
 */
export function getSplitWarnings(
  split: TrafficSplit,
  instances: readonly InstanceView[],
): Warning[] {
  const healthy = instances.filter(({ status }) => status === 'healthy');
  const [best] = healthy;
  const bestTier = healthy.filter(
    (instance) =>
      instance.priority === best?.priority && getStatusRank(instance) === getStatusRank(best),
  );
  const [allVersions, healthyVersions] = [listVersions(instances), listVersions(healthy)];
  const servingVersions = listVersions(bestTier.filter(({ weight }) => weight > 0));

  return Object.entries(split).flatMap(([version, percent]): Warning[] => {
    const path = joinPath('trafficSplit', version);
    if (!allVersions.includes(version))
      return [
        { code: 'unknown_version', path, message: describeMissingVersion(version, instances) },
      ];
    const isServing = servingVersions.includes(version);
    if (percent > 0 && !isServing && healthyVersions.includes(version)) {
      const message = `Version ${quote(version)} gets no traffic: its instances have a "weight" of 0, or rank below others by "priority" or assumed health.`;
      return [{ code: 'split_ineffective', path, message }];
    }
    if (percent < 100 && isServing && servingVersions.length === 1) {
      const message = `Version ${quote(version)} gets all traffic: no other version has a healthy instance of the same "priority" with a positive "weight".`;
      return [{ code: 'split_ineffective', path, message }];
    }
    return [];
  });
}

/** The warning is the same whether `successor` is missing or hidden from `viewer`. */
export function getSuccessorWarnings(
  id: string,
  successor: AgentRecord | undefined,
  viewer: Viewer,
): Warning[] {
  if (successor && canView(viewer, successor)) return [];
  const message = `There is no agent ${quote(id)}.`;
  return [{ code: 'unknown_successor', path: 'deprecation.successor', message }];
}

export function describeMissingVersion(
  version: string,
  instances: readonly InstanceView[],
): string {
  const versions = listVersions(instances).slice(0, MAX_LISTED_VERSIONS).map(quote);
  return `No instance has version ${quote(version)}. Registered versions: ${versions.join(', ') || 'none'}.`;
}

function listVersions(instances: readonly InstanceView[]): string[] {
  return deduplicate(instances.map(({ card }) => card.profile.version));
}
