import { toEndpointUrl } from '../../domain/cards/urls.js';
import { getStatusRank, type InstanceView } from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';
import { computeSplitWeights } from '../../registry/split-weights.js';

/** The instances of one agent whose endpoints have the same path. */
export interface Backend {
  path: string;
  /** `url` is an origin, and `weight` a positive integer. */
  servers: { url: string; weight: number }[];
}

/** Selects the instances that receive an agent's traffic, as a client would, and groups them by path. */
export function listBackends({ view, instances }: Match): Backend[] {
  const tier = selectBestTier(instances.filter(isRoutable));
  const splitWeights = computeSplitWeights({ view, instances: tier });
  const getWeight = (instance: InstanceView): number =>
    splitWeights?.get(instance)?.rounded ?? instance.weight;
  const hasPositiveWeight = tier.some((instance) => getWeight(instance) > 0);

  const weightsByPath = new Map<string, Map<string, number>>();
  for (const instance of tier) {
    const weight = hasPositiveWeight ? getWeight(instance) : 1;
    if (weight === 0) continue;
    const { origin, pathname } = toEndpointUrl(instance.record.url);
    const weights = weightsByPath.getOrInsertComputed(pathname, () => new Map());
    weights.set(origin, (weights.get(origin) ?? 0) + weight);
  }
  return [...weightsByPath].map(([path, weights]) => ({
    path,
    servers: [...weights].map(([url, weight]) => ({ url, weight })),
  }));
}

/**
 * Traefik cannot add an endpoint's query, without which a request may reach another agent. A gRPC
 * client cannot add a route's path prefix.
 */
function isRoutable({ status, record, lease }: InstanceView): boolean {
  return (
    status === 'healthy' &&
    !/\?./.test(record.url) &&
    lease.protocols.some(({ binding }) => binding !== 'GRPC')
  );
}

function selectBestTier(instances: InstanceView[]): InstanceView[] {
  const compareTiers = (a: InstanceView, b: InstanceView): number =>
    getStatusRank(a) - getStatusRank(b) || a.priority - b.priority;
  const [best] = instances.toSorted(compareTiers);
  return best ? instances.filter((instance) => compareTiers(instance, best) === 0) : [];
}
