import type { Viewer } from '../../domain/agents/access.js';
import type { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView, InstanceView } from '../../registry/agent-view.js';
import type { Generation } from '../../registry/generations.js';
import { listCandidates } from '../../registry/index/queries.js';
import { selectRows } from '../../registry/index/selection.js';
import { selectBestRows } from './best-rows.js';
import { createHealthyFilter, matchesInstance } from './healthy-filter.js';
import { TOP_K_SIZE, TOP_K_TTL_MS, type InstanceTopK } from './instance-top-k.js';

/** The agents whose instances were selected from a service with more than `TOP_K_SIZE`. */
interface Sample {
  views: AgentView[];
  /** True if it expires without a change, so that the rows that it omits are also served. */
  isPartial: boolean;
  expiresAtMs: number;
  /** The generation of all agents in which `views` were last found unchanged. */
  checkedIn: Generation;
}

/** Selects the instances for one answer about a service, and tells whether it is still valid. */
export class ServiceInstances {
  private readonly generation: Generation;
  private sample?: Sample;

  constructor(
    private readonly registry: AgentRegistry,
    private readonly viewer: Viewer,
    private readonly capability: string | undefined,
  ) {
    this.generation = registry.getGeneration(capability);
  }

  selectInstances(topK: InstanceTopK): InstanceView[] {
    const { registry, viewer } = this;
    const { index } = registry;
    const filter = createHealthyFilter(this.capability);
    const candidates = listCandidates(index, filter);
    if (candidates) {
      for (const view of candidates)
        topK.addInstances(
          view.instances.filter((item) => matchesInstance(view, item, viewer, filter)),
        );
      return topK.listInstances();
    }

    const slots = selectRows(index, viewer, filter);
    const addRow = (slot: number): void => topK.add(index.rows.get(slot).instance as InstanceView);
    if (slots.size() <= TOP_K_SIZE) {
      slots.forEach(addRow);
      return topK.listInstances();
    }

    for (const slot of selectBestRows(index.rows, slots)) addRow(slot);
    let selected = topK.listInstances();
    // If most of the best rows share their hosts, they must not displace the other hosts.
    const isPartial = selected.length > TOP_K_SIZE / 2;
    if (!isPartial) {
      slots.forEach(addRow);
      selected = topK.listInstances();
    }
    this.sample = {
      views: selected.map(({ record }) => registry.get(record.agentId) as AgentView),
      isPartial,
      expiresAtMs: performance.now() + TOP_K_TTL_MS,
      checkedIn: registry.getGeneration(),
    };
    return selected;
  }

  /**
   * A large service changes all the time, so its answer outlives changes to the agents that it
   * omits, until `TOP_K_TTL_MS` has passed. A change to an agent that it has ends it at once.
   */
  isCurrent(): boolean {
    const { registry, sample } = this;
    if (this.generation.isCurrent && !sample?.isPartial) return true;
    if (!sample || performance.now() > sample.expiresAtMs) return false;
    if (sample.checkedIn.isCurrent) return true;
    if (sample.views.some((view) => registry.get(view.agent.id) !== view)) return false;
    sample.checkedIn = registry.getGeneration();
    return true;
  }
}
