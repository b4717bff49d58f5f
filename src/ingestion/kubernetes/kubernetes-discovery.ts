import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Replicas } from '../../platform/cluster/replicas.js';
import type { KubernetesSettings } from '../../platform/config/kubernetes-settings.js';
import { Settings } from '../../platform/config/settings.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { KUBERNETES_SOURCE_ID } from '../sources/source.js';
import { SourcesService } from '../sources/sources.service.js';
import { DiscoveredAgents } from './discovered-agents.js';
import { DiscoverySession } from './discovery-session.js';
import type { KubernetesApi } from './kubernetes-api.js';
import { RESYNC_INTERVAL_SECONDS } from './registration-schedule.js';

/** The key of the source's task on a replica where discovery is off, so only one of them reports. */
const OWNERSHIP_KEY = `source/${KUBERNETES_SOURCE_ID}`;
const APPLY_INTERVAL_MS = 50;
const REPORT_INTERVAL_MS = 1000;

/** Runs a `DiscoverySession` on one replica, and stores its outcome as that of a source. */
@Injectable()
export class KubernetesDiscovery implements OnModuleInit {
  private session?: DiscoverySession;

  constructor(
    private readonly settings: Settings,
    private readonly agents: DiscoveredAgents,
    private readonly sources: SourcesService,
    private readonly replicas: Replicas,
    private readonly scheduler: Scheduler,
  ) {}

  async onModuleInit(): Promise<void> {
    const { kubernetes } = this.settings;
    if (!kubernetes) return;
    const api = new (await import('./kubernetes-api.js')).KubernetesApi();
    const { scheduler } = this;
    this.replicas.on('change', () => this.updateSession(api, kubernetes));
    scheduler.signal.addEventListener('abort', () => this.updateSession(api, kubernetes));
    scheduler.repeat('apply Kubernetes changes', APPLY_INTERVAL_MS, () =>
      this.session?.applyChanges(),
    );
    scheduler.repeat('report Kubernetes discovery', REPORT_INTERVAL_MS, () =>
      this.reportOutcome(api, kubernetes),
    );
  }

  private updateSession(api: KubernetesApi, settings: KubernetesSettings): void {
    if (this.replicas.ownsKey(OWNERSHIP_KEY) && !this.scheduler.signal.aborted) {
      this.session ??= new DiscoverySession(api, settings, this.agents, this.scheduler);
    } else {
      this.session?.stop();
      this.session = undefined;
    }
  }

  private async reportOutcome(
    { url }: KubernetesApi,
    { selector }: KubernetesSettings,
  ): Promise<void> {
    if (!this.session) return;
    const outcome = this.session.getOutcome();
    await this.sources.putKubernetesSource(
      { url, selector, interval: RESYNC_INTERVAL_SECONDS },
      outcome && { ...outcome, replica: this.replicas.id },
    );
  }
}
