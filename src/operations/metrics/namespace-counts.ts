import { getNamespace } from '../../domain/agents/namespace.js';
import type { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { AgentCounts } from './agent-counts.js';

/** The agent counts of each namespace and of the whole registry. */
export class NamespaceCounts {
  /** It counts no capabilities: a provider in one namespace is of no use to another. */
  total = new AgentCounts([]);
  private readonly countsByNamespace = new Map<string, AgentCounts>();

  constructor(
    registry: AgentRegistry,
    private readonly watchedCapabilities: string[],
  ) {
    const recountAgents = (): void => {
      this.total = new AgentCounts([]);
      this.countsByNamespace.clear();
      for (const view of registry.listViews()) this.applyChange(view.agent.id, undefined, view);
    };
    recountAgents();
    registry.on('load', recountAgents);
    registry.on('change', ({ change, before, after }) =>
      this.applyChange(change.subject, before, after),
    );
  }

  getCounts(namespace: string): AgentCounts {
    return this.countsByNamespace.getOrInsertComputed(
      namespace,
      () => new AgentCounts(this.watchedCapabilities),
    );
  }

  private applyChange(agentKey: string, before?: AgentView, after?: AgentView): void {
    this.total.applyChange(before, after);
    this.getCounts(getNamespace(agentKey)).applyChange(before, after);
  }
}
