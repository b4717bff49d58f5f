import { listCapabilityKeys, type AgentView } from './agent-view.js';

/** A period in which a set of agents does not change. A cache entry holds one to validate itself. */
export interface Generation {
  readonly isCurrent: boolean;
}

/** The current generation of all agents, and of the agents of each capability that a cache uses. */
export class Generations {
  /** The key of all agents is undefined. */
  private readonly current = new Map<string | undefined, { isCurrent: boolean }>();

  /** `capabilityKey` must have an agent, so that a later change removes its entry. */
  get(capabilityKey?: string): Generation {
    return this.current.getOrInsertComputed(capabilityKey, () => ({ isCurrent: true }));
  }

  recordChange(before: AgentView | undefined, after: AgentView | undefined): void {
    this.endGeneration(undefined);
    if (this.current.size === 0) return;
    for (const card of new Set([...(before?.cards ?? []), ...(after?.cards ?? [])]))
      for (const key of listCapabilityKeys(card)) this.endGeneration(key);
  }

  endAll(): void {
    for (const key of this.current.keys()) this.endGeneration(key);
  }

  private endGeneration(capabilityKey: string | undefined): void {
    const generation = this.current.get(capabilityKey);
    if (generation) generation.isCurrent = false;
    this.current.delete(capabilityKey);
  }
}
