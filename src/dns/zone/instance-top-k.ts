import { compareText } from '../../common/text.js';
import { TopK } from '../../common/top-k.js';
import { getStatusRank, type InstanceView } from '../../registry/agent-view.js';

/** More records than fit in the largest message, unless the host names are very short. */
export const TOP_K_SIZE = 2048;
/** A full top-k expires, so that the instances that it omitted are also served. */
export const TOP_K_TTL_MS = 2000;
const UINT16_RANGE = 65_536;

interface Candidate {
  instance: InstanceView;
  score: number;
}

/**
 * Selects the `TOP_K_SIZE` best instances. Most instances of a large service are rejected by rank
 * and weight alone, so that building its answer blocks other queries only briefly.
 */
export class InstanceTopK {
  private readonly topK: TopK<Candidate>;

  /**
   * Only the best instance for each `getKey` is kept. `getTieBreaker` returns a number in [0, 1).
   * `getCheapKey` replaces `getKey` until the end: equal cheap keys must imply equal keys.
   */
  constructor(
    private readonly getKey: (instance: InstanceView) => unknown,
    private readonly getTieBreaker: (instance: InstanceView) => number,
    getCheapKey = getKey,
  ) {
    this.topK = new TopK(TOP_K_SIZE, compareCandidates, ({ instance }) => getCheapKey(instance));
  }

  add(instance: InstanceView): void {
    const score =
      computeScore(getStatusRank(instance), instance.priority, instance.weight) +
      this.getTieBreaker(instance);
    if (score <= (this.topK.threshold?.score ?? Infinity)) this.topK.add({ instance, score });
  }

  addInstances(instances: readonly InstanceView[]): this {
    for (const instance of instances) this.add(instance);
    return this;
  }

  /** In ascending order of score, so the best is first. */
  listInstances(): InstanceView[] {
    const instances = this.topK.toSorted().map(({ instance }) => instance);
    return Array.from(
      Map.groupBy(instances, this.getKey).values(),
      ([best]) => best as InstanceView,
    );
  }
}

/** Lower is better: by priority, with instances of assumed health after all others. */
export function getInstanceRank(instance: InstanceView): number {
  return getStatusRank(instance) * UINT16_RANGE + instance.priority;
}

/** An integer, and lower is better: by rank, and then by descending weight. */
export function computeScore(statusRank: number, priority: number, weight: number): number {
  return (statusRank * UINT16_RANGE + priority) * UINT16_RANGE - weight;
}

function compareCandidates(a: Candidate, b: Candidate): number {
  return a.score - b.score || compareText(a.instance.record.id, b.instance.record.id);
}
