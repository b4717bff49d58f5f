import pMap from 'p-map';
import { forEachYielding } from '../common/time-slice.js';
import type { Scheduler } from '../platform/scheduler/scheduler.js';
import type { Replicas } from '../platform/cluster/replicas.js';
import type { AgentRegistry } from './agent-registry.js';
import type { AgentView } from './agent-view.js';

const CHECK_INTERVAL_MS = 200;
const UPDATE_CONCURRENCY = 64;

/** Stored per-agent state that is derived from configuration, such as trust from the signers. */
export interface Derivation {
  name: string;
  /** `previous` has been checked, so it is sufficient to check what has changed since. */
  isOutdated(view: AgentView, previous?: AgentView): boolean;
  update(view: AgentView): Promise<void>;
}

/**
 * Updates agents whose derived state is outdated, through the change log. Each changed agent is
 * also checked, since another replica may have written it before receiving the new configuration.
 */
export class Reconciler {
  private readonly dirtyIds = new Set<string>();
  private needsFullScan = false;
  private fullScan?: Promise<void>;

  constructor(
    private readonly derivation: Derivation,
    private readonly registry: AgentRegistry,
    scheduler: Scheduler,
    replicas: Replicas,
  ) {
    registry.on('change', ({ before, after }) => {
      if (after && derivation.isOutdated(after, before)) this.dirtyIds.add(after.agent.id);
    });
    registry.on('load', () => this.invalidateAll());
    scheduler.repeat(derivation.name, CHECK_INTERVAL_MS, () =>
      this.reconcile((id) => replicas.ownsKey(id)),
    );
  }

  invalidateAll(): void {
    this.needsFullScan = true;
  }

  /**
   * Updates the outdated agents for which `isAssigned` returns true. The others remain in
   * `dirtyIds` until another replica updates them.
   */
  async reconcile(isAssigned: (id: string) => boolean = () => true): Promise<void> {
    if (this.needsFullScan) {
      this.needsFullScan = false;
      this.fullScan = forEachYielding(this.registry.listViews(), (view) => {
        if (this.derivation.isOutdated(view)) this.dirtyIds.add(view.agent.id);
      });
    }
    const { fullScan } = this;
    await fullScan?.finally(() => {
      if (this.fullScan === fullScan) this.fullScan = undefined;
    });

    const outdatedIds: string[] = [];
    await forEachYielding(this.dirtyIds, (id) => {
      if (!this.getOutdatedView(id)) this.dirtyIds.delete(id);
      else if (isAssigned(id)) outdatedIds.push(id);
    });
    await pMap(outdatedIds, (id) => this.updateAgent(id), { concurrency: UPDATE_CONCURRENCY });
  }

  private async updateAgent(id: string): Promise<void> {
    const view = this.getOutdatedView(id);
    if (view) await this.derivation.update(view);
  }

  private getOutdatedView(id: string): AgentView | undefined {
    const view = this.registry.get(id);
    return view && this.derivation.isOutdated(view) ? view : undefined;
  }
}
