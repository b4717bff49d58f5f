import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import { getErrorMessage, Problem } from '../../common/problem.js';
import { SingleFlight } from '../../common/single-flight.js';
import { toPrintable } from '../../common/text.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { ResourceStores, type ResourceStore } from '../../platform/change-log/resource-store.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { scheduleResources } from '../../platform/cluster/resource-schedule.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { Reconciler } from '../../registry/reconciler.js';
import { DestinationCheck } from '../../platform/outbound/destination-check.js';
import { OutboundClient } from '../../platform/outbound/outbound-client.js';
import { Settings } from '../../platform/config/settings.js';
import { DiscoveredAgents } from '../kubernetes/discovered-agents.js';
import { ImportedAgents } from './imported-agents.js';
import { Importer } from './importer.js';
import { readManifest } from './manifest-reader.js';
import { readRollcall } from './rollcall-reader.js';
import { SourceHttp } from './source-http.js';
import { getOutcomeVerb, toSourceView, withOutcome, type SyncOutcome } from './source-state.js';
import { getSourceNamespace, KUBERNETES_SOURCE_ID, type Catalog, type Source } from './source.js';
import type { NewSource, SourcePatch, SourceView } from './sources.schemas.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { patchMember } from '../../auth/namespaces/resource-namespace.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import type { AgentRecord } from '../../domain/agents/agent.js';

const MAX_SOURCES = 100;
const DEFAULT_INTERVAL_SECONDS = 300;
const DISCOVERY_OFF_ERROR =
  'Discovery is off: ROLLCALL_KUBERNETES_SELECTOR is not set. Delete this source to remove its instances.';

@Injectable()
export class SourcesService {
  private readonly store: ResourceStore<Source>;
  private readonly syncs = new SingleFlight<Source>();
  /** Removes the agents of a deleted or moved source, including those that an in-flight sync adds later. */
  private readonly orphanReconciler: Reconciler;

  constructor(
    private readonly importer: Importer,
    private readonly imported: ImportedAgents,
    private readonly outbound: OutboundClient,
    private readonly destinations: DestinationCheck,
    private readonly scheduler: Scheduler,
    private readonly namespaces: Namespaces,
    private readonly discovered: DiscoveredAgents,
    private readonly settings: Settings,
    replicas: Replicas,
    registry: AgentRegistry,
    stores: ResourceStores,
  ) {
    this.store = stores.create('source', MAX_SOURCES);
    this.orphanReconciler = new Reconciler(
      {
        name: 'remove the agents of deleted sources',
        isOutdated: ({ agent }) => this.isOrphan(agent),
        update: ({ agent }) =>
          importer.withdrawAgents(agent.origin?.source ?? '', [agent.id], 'source_deleted'),
      },
      registry,
      scheduler,
      replicas,
    );
    scheduleResources(
      this.store,
      {
        getIntervalMs: (source) =>
          this.isDefinedBySettings(source) ? undefined : source.interval * 1000,
        runsAtStart: true,
        run: ({ id }) => this.syncs.run(id, () => this.sync(id)),
      },
      replicas,
      scheduler,
    );
  }

  list(): Promise<SourceView[]> {
    return Promise.all(this.store.listAll().map((source) => this.toView(source)));
  }

  async create(
    caller: Caller,
    { name: id, clientSecret, ...fields }: NewSource,
  ): Promise<SourceView> {
    const defaults = {
      owner: `source/${id}`,
      interval: DEFAULT_INTERVAL_SECONDS,
      visibility: 'internal',
    } as const;
    const source: Source = {
      id,
      ...defaults,
      ...fields,
      ...toSecrets(clientSecret),
      state: { skipped: [] },
    };
    await this.assertReadable(source);
    return this.toView(await this.store.create(caller.id, source));
  }

  async update(
    caller: Caller,
    id: string,
    { clientSecret, namespace, remoteNamespace, ...fields }: SourcePatch,
  ): Promise<SourceView> {
    const stored = this.store.get(id);
    if (stored.type === 'kubernetes') throw createKubernetesError('change');
    const changesOrigin =
      fields.url !== undefined && new URL(fields.url).origin !== new URL(stored.url).origin;
    if (changesOrigin && stored.secrets && !clientSecret) {
      throw new Problem(
        'invalid_request',
        '"url" has a different origin, so "clientSecret" must be provided again.',
        { field: 'clientSecret' },
      );
    }
    const applyChanges = (source: Source): Source => {
      const moved = patchMember(source, 'namespace', namespace);
      return {
        ...patchMember(moved, 'remoteNamespace', remoteNamespace),
        ...fields,
        ...toSecrets(clientSecret),
      };
    };
    await this.assertReadable(applyChanges(stored));
    const updated = await this.store.update(caller.id, id, applyChanges);
    if (
      updated.namespace === stored.namespace &&
      updated.remoteNamespace === stored.remoteNamespace
    )
      return this.toView(updated);
    this.orphanReconciler.invalidateAll();
    await this.orphanReconciler.reconcile();
    return this.syncNow(id);
  }

  async remove(caller: Caller, id: string): Promise<void> {
    const source = this.store.getState(id);
    if (source && this.isDefinedBySettings(source)) throw createKubernetesError('delete');
    if (source?.type === 'kubernetes') await this.discovered.removeAllInstances();
    await this.store.remove(caller.id, id);
    this.orphanReconciler.invalidateAll();
    await this.importer.withdrawAgents(id, [...this.imported.getAgentIds(id)], 'source_deleted');
  }

  /** An in-flight sync may have read the catalog before the caller changed it, so it is not shared. */
  async syncNow(id: string): Promise<SourceView> {
    if (this.isDefinedBySettings(this.store.get(id))) throw createKubernetesError('sync');
    return this.toView(await this.syncs.runFresh(id, () => this.sync(id)));
  }

  /** Creates or updates the source that reports discovery. Without `outcome`, its state remains. */
  async putKubernetesSource(
    fields: Pick<Source, 'url' | 'selector' | 'interval'>,
    outcome?: SyncOutcome,
  ): Promise<void> {
    const id = KUBERNETES_SOURCE_ID;
    const decide = (stored: Source | undefined): Source => {
      if (stored?.type !== 'kubernetes') this.store.assertAbsent(id, stored);
      const state = stored?.state ?? { skipped: [] };
      const source: Source = {
        id,
        type: id,
        owner: 'k8s/*',
        visibility: 'public',
        ...fields,
        state,
      };
      return outcome ? withOutcome(source, outcome) : source;
    };
    const stored = this.store.getState(id);
    if (isDeepStrictEqual(stored, decide(stored))) return;
    await this.store.submitChange(null, id, stored ? getOutcomeVerb(outcome) : 'created', decide);
  }

  /** True for an imported agent that is not offline, and whose source was deleted or moved. */
  private isOrphan({ id, origin, departure }: AgentRecord): boolean {
    if (!origin || departure) return false;
    const source = this.store.getState(origin.source);
    return !source || getSourceNamespace(source) !== getNamespace(id);
  }

  private async sync(id: string): Promise<Source> {
    const outcome = await this.runSync(this.store.get(id));
    const update = (stored: Source): Source => withOutcome(stored, outcome);
    return this.store.update(null, id, update, getOutcomeVerb(outcome));
  }

  private async runSync(source: Source): Promise<SyncOutcome> {
    if (source.type === 'kubernetes') return { error: DISCOVERY_OFF_ERROR };
    try {
      await this.namespaces.assertExists(source.namespace);
      const skipped = await this.importer.importCatalog(
        source,
        await this.readCatalog(source),
        this.scheduler.signal,
      );
      return { skipped };
    } catch (error) {
      this.scheduler.signal.throwIfAborted();
      return { error: getErrorMessage(error) };
    }
  }

  private readCatalog(source: Source): Promise<Catalog> {
    const http = new SourceHttp(this.outbound, new URL(source.url), getSourceNamespace(source));
    return source.type === 'ard' ? readManifest(http) : readRollcall(http, source);
  }

  private async assertReadable(source: Source): Promise<void> {
    if (!source.clientId !== !source.secrets) {
      throw new Problem('invalid_request', 'Give both "clientId" and "clientSecret", or neither.', {
        field: 'clientSecret',
      });
    }
    if (source.remoteNamespace && source.type !== 'rollcall') {
      const detail = '"remoteNamespace" applies only to a source of the type "rollcall".';
      throw new Problem('invalid_request', detail, { field: 'remoteNamespace' });
    }
    await this.namespaces.assertExists(source.namespace);
    await this.destinations.check(new URL(source.url), 'url');
    await this.readCatalog(source).catch((error: unknown) => {
      throw new Problem(
        'source_unreadable',
        `The source cannot be read. ${toPrintable(getErrorMessage(error))}`,
        { field: 'url' },
      );
    });
  }

  private async toView(source: Source): Promise<SourceView> {
    const agentCount =
      source.type === 'kubernetes'
        ? (await this.discovered.listKeys()).length
        : this.imported.getAgentIds(source.id).size;
    return toSourceView(source, agentCount);
  }

  /** True if this replica's settings, rather than the API, define `source`. */
  private isDefinedBySettings({ type }: Source): boolean {
    return type === 'kubernetes' && this.settings.kubernetes !== undefined;
  }
}

function createKubernetesError(action: string): Problem {
  const detail = `Cannot ${action} the source "${KUBERNETES_SOURCE_ID}": it follows ROLLCALL_KUBERNETES_SELECTOR, and syncs continuously while that is set.`;
  return new Problem('invalid_request', detail);
}

function toSecrets(clientSecret: string | undefined): Pick<Source, 'secrets'> {
  return clientSecret === undefined ? {} : { secrets: { clientSecret } };
}
