import { forEachYielding } from '../../common/time-slice.js';
import type { KubernetesSettings } from '../../platform/config/kubernetes-settings.js';
import type { Scheduler } from '../../platform/scheduler/scheduler.js';
import type { SourceState } from '../sources/source.js';
import { indexTargets } from './agent-rules.js';
import { ClusterState } from './cluster-state.js';
import type { DiscoveredAgents } from './discovered-agents.js';
import type { KubernetesApi } from './kubernetes-api.js';
import { RegistrationSchedule, RESYNC_INTERVAL_SECONDS } from './registration-schedule.js';
import { planService, type ServicePlan } from './service-plan.js';

/** Reconciles the registry with the cluster, for as long as this replica owns discovery. */
export class DiscoverySession {
  private readonly controller = new AbortController();
  private readonly cluster: ClusterState;
  private readonly registrations: RegistrationSchedule;
  private readonly planByService = new Map<string, ServicePlan>();
  private readonly plansByAgent = new Map<string, ServicePlan[]>();
  private readonly dirtyAgentKeys = new Set<string>();
  private nextFullScanAt = 0;
  private hasPlans = false;
  private hasAttemptedAllTargets = false;

  constructor(
    api: KubernetesApi,
    private readonly settings: KubernetesSettings,
    private readonly agents: DiscoveredAgents,
    private readonly scheduler: Scheduler,
  ) {
    this.cluster = new ClusterState(api, settings.selector, this.controller.signal);
    this.registrations = new RegistrationSchedule(
      {
        isRegistered: (target) => agents.isRegistered(target),
        register: async (target, isActive) => {
          // During an outage, the target's address may have been given to another pod.
          if (!this.cluster.isCurrent) throw new Error('Waiting for the API server.');
          await agents.registerTarget(target, this.getPlans(target.agentKey), isActive);
          // The pod may have terminated during the commit.
          this.dirtyAgentKeys.add(target.agentKey);
        },
      },
      scheduler,
    );
  }

  stop(): void {
    this.controller.abort();
    this.registrations.assignTargets(new Map());
  }

  /** Applies the changes since the last call. Does nothing unless all watches are current. */
  async applyChanges(): Promise<void> {
    const { changedServiceKeys } = this.cluster;
    await forEachYielding(changedServiceKeys, (serviceKey) => {
      if (!this.isCurrent()) return;
      changedServiceKeys.delete(serviceKey);
      this.replacePlan(serviceKey);
    });
    // An agent must not be compared with incomplete plans.
    if (!this.isCurrent() || changedServiceKeys.size > 0) return;
    this.hasPlans = true;

    // Finds the instances of Services that were deleted while no replica was watching.
    const now = this.scheduler.clock.now();
    if (now >= this.nextFullScanAt) {
      for (const key of await this.agents.listKeys()) this.dirtyAgentKeys.add(key);
      this.nextFullScanAt = now + RESYNC_INTERVAL_SECONDS * 1000;
    }
    await this.agents.reconcileAgents(this.takeDirtyAgentKeys(), (key) => this.getPlans(key));
  }

  /** Undefined until there is an outcome, so that a hand-over does not clear the stored errors. */
  getOutcome(): Partial<Pick<SourceState, 'error' | 'skipped'>> | undefined {
    if (this.cluster.error) return { error: this.cluster.error };
    this.hasAttemptedAllTargets ||= this.hasPlans && this.registrations.hasRunAllTasks();
    if (!this.hasAttemptedAllTargets || !this.isCurrent()) return undefined;
    const skipped = this.planByService.values().flatMap(({ serviceKey, targets, error }) => {
      const errors = [error, ...targets.map((target) => this.registrations.getError(target))];
      const [reason] = errors.filter((message) => message !== undefined).sort();
      return reason ? [{ name: serviceKey, reason }] : [];
    });
    return { skipped: [...skipped] };
  }

  private isCurrent(): boolean {
    return this.cluster.isCurrent && !this.controller.signal.aborted;
  }

  private getPlans(agentKey: string): ServicePlan[] {
    return this.plansByAgent.get(agentKey) ?? [];
  }

  /** If a write fails, the next full scan finds its agent again. */
  private *takeDirtyAgentKeys(): Generator<string> {
    for (const key of this.dirtyAgentKeys) {
      if (!this.isCurrent()) return;
      this.dirtyAgentKeys.delete(key);
      yield key;
    }
  }

  private replacePlan(serviceKey: string): void {
    const before = this.planByService.get(serviceKey);
    const objects = this.cluster.getObjects(serviceKey);
    const after = objects && planService(objects, this.settings.clusterDomain);
    if (after) this.planByService.set(serviceKey, after);
    else this.planByService.delete(serviceKey);

    for (const agentKey of new Set([before?.agentKey, after?.agentKey])) {
      if (agentKey === undefined) continue;
      const previousPlans = this.getPlans(agentKey);
      const plans = previousPlans.filter((plan) => plan !== before);
      if (after?.agentKey === agentKey) plans.push(after);
      if (plans.length > 0) this.plansByAgent.set(agentKey, plans);
      else this.plansByAgent.delete(agentKey);
      this.registrations.assignTargets(indexTargets(plans), indexTargets(previousPlans).keys());
      this.dirtyAgentKeys.add(agentKey);
    }
  }
}
