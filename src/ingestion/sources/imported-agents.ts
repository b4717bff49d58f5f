import { Injectable } from '@nestjs/common';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import { getSourceNamespace, type Source } from './source.js';

/** An incrementally maintained index of agent ids by source id. */
@Injectable()
export class ImportedAgents {
  private readonly idsBySource = new Map<string, Set<string>>();

  constructor(registry: AgentRegistry) {
    registry.on('load', () => {
      this.idsBySource.clear();
      for (const view of registry.listViews()) this.addAgent(view);
    });
    registry.on('change', ({ before, after }) => {
      if (before) this.removeAgent(before);
      if (after) this.addAgent(after);
    });
  }

  getAgentIds(sourceId: string): ReadonlySet<string> {
    return this.idsBySource.get(sourceId) ?? new Set();
  }

  /** Excludes the agents that remain in a namespace that `source` had earlier. */
  listCurrentKeys(source: Source): string[] {
    const namespace = getSourceNamespace(source);
    return [...this.getAgentIds(source.id)].filter((key) => getNamespace(key) === namespace);
  }

  private addAgent({ agent: { id, origin } }: AgentView): void {
    if (origin) this.idsBySource.getOrInsertComputed(origin.source, () => new Set()).add(id);
  }

  private removeAgent({ agent: { id, origin } }: AgentView): void {
    if (!origin) return;
    const ids = this.idsBySource.get(origin.source);
    if (ids?.delete(id) && ids.size === 0) this.idsBySource.delete(origin.source);
  }
}
