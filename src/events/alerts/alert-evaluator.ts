import { deduplicate } from '../../common/collections.js';
import { toPrintable } from '../../common/text.js';
import { forEachYielding } from '../../common/time-slice.js';
import { getAgentId } from '../../domain/agents/namespace.js';
import type { Clock } from '../../platform/scheduler/clock.js';
import type { AgentRegistry } from '../../registry/agent-registry.js';
import { buildAlert, describeCause } from './alert.js';
import type { CapabilityStatesRepository, StoredProvider } from './capability-states.repository.js';
import { PendingTransitions, type TransitionGroup } from './pending-transitions.js';
import { findHealthyProvider, listProvidedKeys, parseStateKey } from './providers.js';

const KEYS_PER_QUERY = 1000;
const PRUNE_INTERVAL_MS = 3_600_000;

/**
 * Compares the registry with the stored capability states, and commits an alert for each lasting
 * difference. It starts with a full comparison, so it needs nothing from a predecessor.
 */
export class AlertEvaluator {
  private readonly dirtyKeys = new Set<string>();
  private readonly pending: PendingTransitions;
  private hasScanned = false;
  private prunedAtMs = -Infinity;

  constructor(
    private readonly registry: AgentRegistry,
    private readonly states: CapabilityStatesRepository,
    private readonly clock: Clock,
    delayMs: number,
  ) {
    this.pending = new PendingTransitions(delayMs);
  }

  markDirty(keys: Iterable<string>): void {
    for (const key of keys) this.dirtyKeys.add(key);
  }

  /** Returns early once `task` is inactive. After an error, the evaluator must be replaced. */
  async evaluate(task: { isActive: boolean }): Promise<void> {
    if (this.clock.now() - this.prunedAtMs > PRUNE_INTERVAL_MS) {
      await this.states.deleteExpiredOutages();
      this.prunedAtMs = this.clock.now();
    }
    if (!this.hasScanned) await this.markAllDirty();

    const nowMs = this.clock.now();
    // Keys that become dirty meanwhile wait for the next call, so that churn cannot delay alerts.
    for (let count = this.dirtyKeys.size; count > 0 && task.isActive; count -= KEYS_PER_QUERY)
      await this.compareStates(this.takeDirtyKeys(Math.min(count, KEYS_PER_QUERY)), nowMs);
    for (const group of this.pending.listDueGroups(nowMs))
      if (task.isActive) await this.commitGroup(group);
  }

  private async markAllDirty(): Promise<void> {
    await forEachYielding(this.registry.listViews(), (view) =>
      this.markDirty(listProvidedKeys(view)),
    );
    for (let afterKey: string | undefined = ''; afterKey !== undefined;) {
      const keys: string[] = await this.states.listKeysAfter(afterKey, KEYS_PER_QUERY);
      this.markDirty(keys);
      afterKey = keys.at(-1);
    }
    this.hasScanned = true;
  }

  private takeDirtyKeys(count: number): string[] {
    const keys = this.dirtyKeys.values().take(count).toArray();
    for (const key of keys) this.dirtyKeys.delete(key);
    return keys;
  }

  private async compareStates(keys: string[], nowMs: number): Promise<void> {
    const states = await this.states.readStates(keys);
    const changedProviders: StoredProvider[] = [];
    await forEachYielding(keys, (key) => {
      const state = states.get(key);
      const agent = findHealthyProvider(this.registry.index, key, state?.agentId)?.agent;
      if (state?.isAlerted === (agent !== undefined)) {
        const action = agent ? 'capability.available' : 'capability.unavailable';
        return this.pending.add({ key, action, agentId: state.agentId, owner: state.owner }, nowMs);
      }
      this.pending.delete(key);
      if (agent && (agent.id !== state?.agentId || agent.owner !== state.owner))
        changedProviders.push({ key, agentId: agent.id, owner: agent.owner });
    });
    await this.states.saveProviders(changedProviders);
  }

  private async commitGroup(group: TransitionGroup): Promise<void> {
    const [{ action, agentId, owner }] = group;
    const isRecovery = action === 'capability.available';
    const capabilities: string[] = [];
    const providers: string[] = [];
    await forEachYielding(group, ({ key }) => {
      this.pending.delete(key);
      // After a recovery, the next comparison stores the new provider.
      this.dirtyKeys.add(key);
      const provider = findHealthyProvider(this.registry.index, key);
      if (isRecovery !== (provider !== undefined)) return;
      capabilities.push(parseStateKey(key).capability);
      if (provider) providers.push(getAgentId(provider.agent.id));
    });

    const view = this.registry.get(agentId);
    const alert = buildAlert(agentId, owner, capabilities, view);
    const [capability] = alert.capabilities;
    if (capability === undefined) return;
    if (isRecovery)
      return this.states.commitAlert(action, { ...alert, providers: deduplicate(providers) });
    const { message, ...cause } = describeCause(view, capability);
    const details = message ? { ...cause, message: toPrintable(message) } : cause;
    await this.states.commitAlert(action, { ...alert, ...details });
  }
}
