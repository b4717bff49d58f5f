import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { requireManageable } from '../../domain/agents/access.js';
import { getNewestLease, type LeaseRecord } from '../../domain/agents/agent.js';
import { hasCardAtEndpoint, identifyCard } from '../../domain/agents/identity.js';
import { getRefreshGroupKey, recordRefreshResult } from '../../domain/agents/refresh.js';
import type { Caller } from '../../auth/caller.js';
import { isClientError, Problem } from '../../common/problem.js';
import { quote, toPrintable } from '../../common/text.js';
import { Prober } from '../../health/prober.js';
import { Settings } from '../../platform/config/settings.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { AgentRegistry, type AgentChangeEvent } from '../../registry/agent-registry.js';
import {
  InstanceSchedule,
  type PeriodicTask,
  type TaskRun,
} from '../../registry/instance-schedule.js';
import type { InstanceView } from '../../registry/agent-view.js';
import {
  CardFetcher,
  describeFetchFailures,
  type FoundCard,
} from '../../platform/outbound/card-fetcher.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { CARD_FETCH_TIMEOUT_MS, IngestionPipeline, resolveCard } from '../pipeline.js';
import type { Refreshed } from '../registration/registration.schemas.js';
import { isActiveProbe } from '../../domain/agents/health.js';
import { getNamespace } from '../../domain/agents/namespace.js';

const FETCH_CONCURRENCY = 256;
/** Every Nth fetch is unconditional, because some servers derive the ETag from `version` alone. */
const UNCONDITIONAL_FETCH_PERIOD = 10;

interface RefreshState {
  runCount: number;
  conditionalHeadersByUrl?: Map<string, FoundCard['conditionalHeaders']>;
}

type RefreshResult = Refreshed['instances'][number];

/** Refetches the cards that were registered with `cardUrl`. A failure keeps the last good card. */
@Injectable()
export class CardRefresher implements PeriodicTask<RefreshState> {
  /** A refreshed card may resolve the rule violation that excludes an instance. */
  readonly includesExcluded = true;
  private readonly schedule: InstanceSchedule<RefreshState>;
  private readonly limitConcurrency = pLimit(FETCH_CONCURRENCY);
  private readonly intervalMs: number;

  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly fetcher: CardFetcher,
    private readonly pipeline: IngestionPipeline,
    private readonly prober: Prober,
    settings: Settings,
    replicas: Replicas,
    scheduler: Scheduler,
  ) {
    this.intervalMs = settings.cardRefreshSeconds * 1000;
    this.schedule = new InstanceSchedule(this, registry, replicas, scheduler);
    registry.on('change', (event) => this.refreshOnApproval(event));
  }

  async refreshNow(caller: Caller, id: string): Promise<Refreshed> {
    const view = requireManageable(caller, id, this.registry.get(id));
    const instances = [...view.instances, ...view.excludedInstances].filter(
      ({ fetchedLeases }) => fetchedLeases.length > 0,
    );
    if (instances.length === 0) {
      throw new Problem(
        'invalid_request',
        `Cannot refresh agent "${id}": no instance was registered with "cardUrl". Register it again with the new card.`,
      );
    }
    return {
      instances: await Promise.all(
        instances.map((instance) => this.refresh(instance, { runCount: 0 })),
      ),
    };
  }

  /** Excludes the probe `assume`: a fetch would cold-start an agent that has scaled to zero. */
  appliesTo({ fetchedLeases, probe }: InstanceView): boolean {
    return fetchedLeases.length > 0 && probe !== 'assume';
  }

  initialise(_: InstanceView, isNew: boolean): { state: RefreshState; delayMs: number } {
    return { state: { runCount: 0 }, delayMs: this.intervalMs * (isNew ? 1 : Math.random()) };
  }

  shouldRestart(before: InstanceView, after: InstanceView): boolean {
    return before.lease.cardUrl !== after.lease.cardUrl;
  }

  async run({ subject: instance, state }: TaskRun<RefreshState>): Promise<number> {
    if (++state.runCount % UNCONDITIONAL_FETCH_PERIOD === 0)
      state.conditionalHeadersByUrl = undefined;
    await this.refresh(instance, state);
    return this.intervalMs;
  }

  /** A refreshed card that was pending approval is applied by the next refresh, so run that now. */
  private refreshOnApproval({ change, after }: AgentChangeEvent): void {
    if (change.action !== 'card.approved') return;
    for (const instance of after?.instances ?? []) this.schedule.runNow(instance);
  }

  private async refresh(instance: InstanceView, state: RefreshState): Promise<RefreshResult> {
    const previousHeadersByUrl = state.conditionalHeadersByUrl;
    // Headers are stored only for a card that is already applied, so that a 304 cannot hide an update.
    state.conditionalHeadersByUrl = new Map();
    let isUpdated = false;
    let failure: string | undefined;
    for (const [url, leases] of Map.groupBy(
      instance.fetchedLeases,
      ({ cardUrl }) => cardUrl as string,
    )) {
      const conditionalHeaders = previousHeadersByUrl?.get(url);
      const options = {
        timeoutMs: CARD_FETCH_TIMEOUT_MS,
        onBehalfOf: instance.principal,
        namespace: getNamespace(instance.record.agentId),
        isPolling: isActiveProbe(instance.probe),
      };
      const fetched = await this.limitConcurrency(() =>
        this.fetcher.fetch(new URL(url), options, conditionalHeaders),
      );
      this.prober.observeCardFetch(instance, fetched);
      if ('reason' in fetched) {
        if (fetched.reason === 'not_modified' && conditionalHeaders)
          state.conditionalHeadersByUrl.set(url, conditionalHeaders);
        else failure ??= describeFetchFailures([fetched]);
        continue;
      }
      const outdatedGroups = [...Map.groupBy(leases, getRefreshGroupKey).values()].filter((group) =>
        group.some(({ cardDigest }) => cardDigest !== fetched.card.digest),
      );
      if (outdatedGroups.length === 0)
        state.conditionalHeadersByUrl.set(url, fetched.conditionalHeaders);
      for (const group of outdatedGroups) {
        const rejection = await this.applyCard(instance, getNewestLease(group), fetched);
        failure ??= rejection;
        isUpdated ||= rejection === undefined;
      }
    }
    if (isUpdated && !failure) return { id: instance.record.id, result: 'updated' };
    return this.recordResult(instance, failure ?? instance.lease.violation?.message);
  }

  /** Applies `fetched` to the refresh group of `lease`. Returns the error message if it is rejected. */
  private async applyCard(
    { record }: InstanceView,
    lease: LeaseRecord,
    fetched: FoundCard,
  ): Promise<string | undefined> {
    const { profile } = fetched.card;
    const cards = this.registry.getState(record.agentId)?.cards ?? [];
    // If another agent has taken the endpoint's address, its card must not become this agent's.
    const isAtEndpoint = [fetched.url, fetched.sourceUrl].some(({ href }) =>
      hasCardAtEndpoint({ ...lease, cardUrl: href }, record.url),
    );
    const identity = identifyCard(profile, cards, record.servedName);
    if (isAtEndpoint && (identity === 'other' || identity === 'unknown'))
      return `The endpoint serves the card of ${quote(profile.name)}, which shares no name or skill with this agent. If it is this agent's new card, register it again.`;
    try {
      const options = { endpoint: lease.isPinned ? record.url : undefined };
      const resolved = resolveCard(record.agentId, fetched, options);
      const verified = await this.pipeline.verifyCard({ ...resolved, lease });
      await this.pipeline.commit({ action: 'card.refreshed', cards: [verified] });
      return undefined;
    } catch (error) {
      if (isClientError(error)) return error.message;
      throw error;
    }
  }

  private async recordResult(
    { record }: InstanceView,
    failure: string | undefined,
  ): Promise<RefreshResult> {
    const error = failure && toPrintable(failure);
    if (error !== record.refreshError?.message) {
      const action = error ? 'instance.refresh_failed' : 'instance.refresh_recovered';
      await this.writer.updateAsSystem(record.agentId, action, (state, now) =>
        recordRefreshResult(state, record.id, error, now),
      );
    }
    return { id: record.id, result: error ? 'failed' : 'unchanged', error };
  }
}
