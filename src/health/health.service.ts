import { Injectable } from '@nestjs/common';
import {
  canManage,
  canView,
  requireManageable,
  requireVisible,
  type Viewer,
} from '../domain/agents/access.js';
import { findInstance, type HealthStatus, type InstanceRecord } from '../domain/agents/agent.js';
import { applyHealthStatus, getProbeStatus, isActiveProbe } from '../domain/agents/health.js';
import { deduplicate } from '../common/collections.js';
import { Problem } from '../common/problem.js';
import { quote } from '../common/text.js';
import { Settings } from '../platform/config/settings.js';
import { Scheduler } from '../platform/scheduler/scheduler.js';
import { AgentRegistry } from '../registry/agent-registry.js';
import type { InstanceView, AgentView } from '../registry/agent-view.js';
import { CardCheck } from './card-check.js';
import { diagnoseAgent, diagnoseInstance } from './diagnosis.js';
import type { AgentHealth, InstanceHealth, LastProbe, RecentHealth } from './health.schemas.js';
import {
  computeResultTtlMs,
  extendStreak,
  MAX_BACKOFF_MS,
  computeTimeoutMs,
  evaluateStatus,
  type ResultStreak,
} from './probe-policy.js';
import { ProbeHistory, type InstanceKey } from './probe-history.js';
import { ProbeRunner, type ProbeResult } from './probe-runner.js';
import { StatusWriter } from './status-writer.js';
import { getAgentId } from '../domain/agents/namespace.js';

const MAX_INSTANCES_PER_REQUEST = 100;
const STALE_CHECK_INTERVAL_MS = 2000;
const STALE_STATUS: HealthStatus = { health: 'unknown', reason: 'evidence_stale' };
const EMPTY_HISTORY = { uptime: null, recent: [], hours: [] };

/** Updates statuses and history from the results of scheduled and on-demand probes. */
@Injectable()
export class HealthService {
  /** The `agentId/id` of each instance that the previous check found stale. */
  private staleKeys = new Set<string>();

  constructor(
    private readonly settings: Settings,
    private readonly registry: AgentRegistry,
    private readonly statusWriter: StatusWriter,
    private readonly probeRunner: ProbeRunner,
    private readonly history: ProbeHistory,
    scheduler: Scheduler,
  ) {
    registry.on('change', ({ after, change }) => {
      if (!after) history.deleteHistory(change.subject);
    });
    // Runs on every replica, since the replica that owns a stale instance may have failed.
    scheduler.repeat('expire stale health statuses', STALE_CHECK_INTERVAL_MS, () =>
      this.expireStaleStatuses(),
    );
  }

  getIntervalMs({ record }: InstanceView): number {
    return (record.probeInterval ?? this.settings.probeIntervalSeconds) * 1000;
  }

  probeInstance(instance: InstanceView, cardCheck: CardCheck): Promise<ProbeResult> {
    return this.probeRunner.runProbe(
      instance,
      cardCheck,
      computeTimeoutMs(this.getIntervalMs(instance)),
    );
  }

  recordResult(instance: InstanceView, result: ProbeResult, nextDelayMs: number): void {
    const ttlMs = computeResultTtlMs(this.getIntervalMs(instance), nextDelayMs);
    this.history.addResult(instance.record, result, nextDelayMs / 1000, ttlMs / 1000);
  }

  /** Skips the write if `status` equals the stored status. */
  async updateStatus(instance: InstanceRecord, status: HealthStatus): Promise<void> {
    const { health, reason } = getProbeStatus(instance);
    if (health === status.health && reason === status.reason) return;
    await this.statusWriter.update(instance.agentId, instance.id, (state, now) =>
      applyHealthStatus(state, instance.id, status, now),
    );
  }

  async readHealth(viewer: Viewer, id: string, instanceId?: string): Promise<AgentHealth> {
    const view = requireVisible(viewer, id, this.registry.get(id));
    const context = { view, isManager: canManage(viewer, view.agent) };
    const lastInstanceId = view.agent.departure?.lastInstanceId;
    if (lastInstanceId !== undefined && instanceId === undefined) {
      const [history] = await this.history.readHistory([
        { agentId: view.agent.id, id: lastInstanceId },
      ]);
      const lastProbe = history && redactProbe(history.lastProbe, context.isManager);
      return { diagnosis: diagnoseAgent({ ...context, lastProbe }), lastProbe, instances: [] };
    }
    const histories = await this.readHistory(viewer, selectProbedInstances(view, instanceId));
    const best = histories.find((history) => history.id === view.instances[0]?.record.id);
    return {
      diagnosis: diagnoseAgent({ ...context, lastProbe: best?.lastProbe }),
      instances: histories.map(({ agentId: _agentId, ...health }) => health),
    };
  }

  async readRecentHealth(viewer: Viewer, ids: string[]): Promise<RecentHealth> {
    const topInstances = deduplicate(ids).flatMap((id) => {
      const view = this.registry.get(id);
      return view && canView(viewer, view.agent)
        ? selectProbedInstances(view, undefined).slice(0, 1)
        : [];
    });
    const histories = await this.readHistory(viewer, topInstances);
    return {
      agents: histories.map(({ agentId, id, lastProbe, diagnosis, uptime, recent }) => ({
        id: getAgentId(agentId),
        instance: id,
        lastProbe,
        diagnosis,
        uptime,
        recent,
      })),
    };
  }

  async probeNow(viewer: Viewer, id: string, instanceId?: string): Promise<AgentHealth> {
    const view = requireManageable(viewer, id, this.registry.get(id));
    const probed = await Promise.all(
      selectProbedInstances(view, instanceId).map(async (instance) => ({
        id: instance.record.id,
        lastProbe: await this.probeUntilConclusive(instance),
      })),
    );
    await this.history.flush();
    const { instances: stored, ...summary } = await this.readHealth(viewer, id, instanceId);
    // The stored history may lack these results, or end with an older result that another replica
    // flushed late.
    return {
      ...summary,
      instances: probed.map((result) => ({
        ...(stored.find((health) => health.id === result.id) ?? EMPTY_HISTORY),
        ...result,
      })),
    };
  }

  /**
   * Requires two consecutive checks. A status is stored just before the probe result behind it, and
   * its `since` does not show that if the replica's clock differs from the database's.
   */
  private async expireStaleStatuses(): Promise<void> {
    const getKey = ({ agentId, id }: InstanceKey): string => `${agentId}/${id}`;
    const stale = await this.history.findStaleInstances();
    const confirmed = stale.filter((instance) => this.staleKeys.has(getKey(instance)));
    this.staleKeys = new Set(stale.map(getKey));
    await Promise.all(
      confirmed.flatMap(({ agentId, id }) => {
        const state = this.registry.getState(agentId);
        const record = state && findInstance(state, id);
        return record ? [this.updateStatus(record, STALE_STATUS)] : [];
      }),
    );
  }

  private async readHistory(
    viewer: Viewer,
    instances: InstanceView[],
  ): Promise<(InstanceHealth & InstanceKey)[]> {
    const histories = await this.history.readHistory(instances.map(({ record }) => record));
    return histories.flatMap((history) => {
      const view = this.registry.get(history.agentId);
      const instance = view?.instances.find(({ record }) => record.id === history.id);
      if (!view || !instance) return [];
      const isManager = canManage(viewer, view.agent);
      const lastProbe = redactProbe(history.lastProbe, isManager);
      const diagnosis = diagnoseInstance(instance, { view, isManager, lastProbe });
      return { ...history, lastProbe, diagnosis };
    });
  }

  /** Repeats a probe that contradicts the status until its streak reaches the threshold or ends. */
  private async probeUntilConclusive(instance: InstanceView): Promise<LastProbe> {
    let streak: ResultStreak | undefined;
    for (;;) {
      const result = await this.probeInstance(instance, new CardCheck());
      // The result has no weight in the uptime, and must not expire before the next scheduled
      // probe.
      const ttlMs = computeResultTtlMs(
        this.getIntervalMs(instance),
        result.passed ? (result.retryAfterMs ?? 0) : MAX_BACKOFF_MS,
      );
      const probe = this.history.addResult(instance.record, result, 0, ttlMs / 1000);
      if (result.retryAfterMs !== undefined) return probe;
      streak = extendStreak(streak, result.passed, performance.now());
      const status = evaluateStatus(
        getProbeStatus(instance.record).health,
        streak,
        result.reason,
        performance.now(),
      );
      if (!status) continue;
      await this.updateStatus(instance.record, status);
      return probe;
    }
  }
}

/** `message` can contain an internal address or URL. */
function redactProbe(probe: LastProbe, isManager: boolean): LastProbe {
  return isManager ? probe : { ...probe, message: undefined };
}

function selectProbedInstances(
  { agent, instances }: AgentView,
  instanceId: string | undefined,
): InstanceView[] {
  const selected = instances.filter(
    ({ record }) => instanceId === undefined || record.id === instanceId,
  );
  if (instanceId !== undefined && selected.length === 0) {
    throw new Problem(
      'not_found',
      `"${getAgentId(agent.id)}" has no instance ${quote(instanceId)}.`,
      {
        field: 'instance',
      },
    );
  }
  return selected.filter(({ probe }) => isActiveProbe(probe)).slice(0, MAX_INSTANCES_PER_REQUEST);
}
