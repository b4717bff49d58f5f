import { isDeepStrictEqual } from 'node:util';
import { Inject, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import type { Health } from '../domain/agents/agent.js';
import { getProbeStatus, isActiveProbe } from '../domain/agents/health.js';
import { Scheduler } from '../platform/scheduler/scheduler.js';
import { Replicas } from '../platform/cluster/replicas.js';
import type { CardFetchFailure, FoundCard } from '../platform/outbound/card-fetcher.js';
import { AgentRegistry } from '../registry/agent-registry.js';
import {
  InstanceSchedule,
  type PeriodicTask,
  type TaskRun,
} from '../registry/instance-schedule.js';
import type { InstanceView } from '../registry/agent-view.js';
import { LOGGER, type Logger } from '../platform/telemetry/logger.js';
import type { CardCheck } from './card-check.js';
import { CardChecker, getRegisteredCardUrl, isRegisteredCardSufficient } from './card-checker.js';
import { isDisproof } from './card-evidence.js';
import { HealthService } from './health.service.js';
import { PartitionGuard, isNoResponse, MIN_HEALTHY_FOR_GUARD } from './partition-guard.js';
import {
  extendStreak,
  computeNextDelayMs,
  computeThrottledDelayMs,
  computeTokenGraceMs,
  evaluateStatus,
  type ResultStreak,
} from './probe-policy.js';
import type { ProbeResult } from './probe-runner.js';

const MAX_PROBES_IN_FLIGHT = 4096;
/** Instances whose last probe timed out use a separate queue, so they delay only each other. */
const MAX_SLOW_PROBES_IN_FLIGHT = 1024;
const GUARD_CHECK_INTERVAL_MS = 250;
const LAG_WINDOW_MS = 10_000;

interface TaskState {
  streak?: ResultStreak;
  cardCheck: CardCheck;
  hasTimedOut: boolean;
  /** The start of the current run of `token_unavailable` results. */
  tokenUnavailableSince?: number;
  registeredAt: number;
  /** The instance's `since`, and that time on the `performance.now` clock. */
  statusChange: { since: string; atMs: number };
}

/** Probes the instances that this replica owns, each about once per probe interval. */
@Injectable()
export class Prober implements PeriodicTask<TaskState> {
  private readonly schedule: InstanceSchedule<TaskState>;
  private readonly partitionGuard = new PartitionGuard();
  private readonly defaultQueue = pLimit(MAX_PROBES_IN_FLIGHT);
  private readonly slowQueue = pLimit(MAX_SLOW_PROBES_IN_FLIGHT);
  private maxLagMs = { current: 0, previous: 0 };

  constructor(
    private readonly health: HealthService,
    private readonly cardChecker: CardChecker,
    private readonly replicas: Replicas,
    @Inject(LOGGER) private readonly logger: Logger,
    registry: AgentRegistry,
    private readonly scheduler: Scheduler,
  ) {
    this.schedule = new InstanceSchedule(this, registry, replicas, scheduler);
    scheduler.repeat('publish the partition guard state', GUARD_CHECK_INTERVAL_MS, () =>
      this.publishGuardState(),
    );
    scheduler.repeat(
      'rotate the probe lag window',
      LAG_WINDOW_MS,
      () => (this.maxLagMs = { current: 0, previous: this.maxLagMs.current }),
    );
  }

  /** The number of instances that this replica probes. */
  get targetCount(): number {
    return this.schedule.tasks.size;
  }

  /** The maximum delay between a probe's due time and its start, in the last 10 to 20 seconds. */
  get lagMs(): number {
    return Math.round(Math.max(this.maxLagMs.current, this.maxLagMs.previous));
  }

  /** Takes the card refresher's fetch as the instance's card check, if it is of the same URL. */
  observeCardFetch(instance: InstanceView, result: FoundCard | CardFetchFailure): void {
    const task = this.schedule.getTask(instance);
    const check = task?.state.cardCheck;
    if (!check || check.discoveredUrl || result.url.href !== getRegisteredCardUrl(instance)) return;
    const wasDisproved = isDisproof(check.evidence);
    const evidence = this.cardChecker.evaluateRegisteredCard(instance, result);
    if (!isDisproof(evidence) && !isRegisteredCardSufficient(instance)) return;
    check.observe(evidence, getProbeHealth(instance));
    if (isDisproof(check.evidence) !== wasDisproved) task.runNow();
  }

  appliesTo({ probe }: InstanceView): boolean {
    return isActiveProbe(probe);
  }

  initialise(instance: InstanceView, isNew: boolean): { state: TaskState; delayMs: number } {
    const { since } = instance.record;
    const statusAgeMs = Math.max(Date.now() - Date.parse(since), 0);
    const isUrgent = isNew || getProbeHealth(instance) === 'unknown';
    return {
      state: {
        cardCheck: this.cardChecker.createCheck(isNew),
        hasTimedOut: instance.record.reason === 'timeout',
        registeredAt: isNew ? this.scheduler.clock.now() : -Infinity,
        statusChange: { since, atMs: this.scheduler.clock.now() - statusAgeMs },
      },
      delayMs: isUrgent ? 0 : Math.random() * this.health.getIntervalMs(instance),
    };
  }

  /** A new process behind a failing endpoint is likely to be healthy, so it resets the backoff. */
  shouldRestart(before: InstanceView, after: InstanceView, { streak }: TaskState): boolean {
    // An on-demand probe passed, while the next scheduled one may be minutes of backoff away.
    const hasRecovered =
      getProbeHealth(before) === 'unhealthy' &&
      getProbeHealth(after) === 'healthy' &&
      !streak?.passed;
    const hasNewProcess =
      after.lease.ordinal > before.lease.ordinal && getProbeHealth(after) !== 'healthy';
    return (
      hasRecovered ||
      hasNewProcess ||
      before.card.profile.name !== after.card.profile.name ||
      (before.record.servedName ?? null) !== (after.record.servedName ?? null) ||
      before.record.probeInterval !== after.record.probeInterval ||
      !isDeepStrictEqual(before.probe, after.probe)
    );
  }

  async run(taskRun: TaskRun<TaskState>): Promise<number> {
    const result = await (taskRun.state.hasTimedOut ? this.slowQueue : this.defaultQueue)(() =>
      this.probeIfActive(taskRun),
    );
    if (!result || !taskRun.isActive) return 0;

    const { state } = taskRun;
    const now = this.scheduler.clock.now();
    state.hasTimedOut = result.reason === 'timeout';
    state.tokenUnavailableSince =
      result.reason === 'token_unavailable' ? (state.tokenUnavailableSince ?? now) : undefined;
    if (!isNoResponse(result.reason)) this.partitionGuard.recordResponse(now);
    if (result.retryAfterMs !== undefined)
      return this.deferProbe(taskRun, result, result.retryAfterMs);

    const streak = (state.streak = extendStreak(state.streak, result.passed, now));
    const status = evaluateStatus(getProbeHealth(taskRun.subject), streak, result.reason, now);
    const isTransitionToUnhealthy =
      getProbeHealth(taskRun.subject) === 'healthy' && status?.health === 'unhealthy';
    const isSuppressed =
      isTransitionToUnhealthy &&
      this.partitionGuard.shouldSuppressFailure(
        streak.startedAt,
        () => this.hasMinHealthyInstances(),
        now,
      );
    if (status && !isSuppressed) await this.health.updateStatus(taskRun.subject.record, status);

    const { since } = taskRun.subject.record;
    if (since !== state.statusChange.since) state.statusChange = { since, atMs: now };
    const delayMs = computeNextDelayMs({
      health: getProbeHealth(taskRun.subject),
      streak,
      intervalMs: this.health.getIntervalMs(taskRun.subject),
      ageMs: now - state.statusChange.atMs,
      sinceRegistrationMs: now - state.registeredAt,
    });
    this.health.recordResult(taskRun.subject, result, delayMs);
    return delayMs;
  }

  /**
   * An inconclusive probe leaves the streak unchanged, and also the health, unless a token has been
   * unavailable for `computeTokenGraceMs`. Returns the next delay.
   */
  private async deferProbe(
    { subject: instance, state }: TaskRun<TaskState>,
    result: ProbeResult,
    retryAfterMs: number,
  ): Promise<number> {
    const health = getProbeHealth(instance);
    const intervalMs = this.health.getIntervalMs(instance);
    const now = this.scheduler.clock.now();
    const hasGraceElapsed =
      now - (state.tokenUnavailableSince ?? now) >= computeTokenGraceMs(intervalMs);
    if (health === 'unknown' || hasGraceElapsed)
      await this.health.updateStatus(instance.record, { health: 'unknown', reason: result.reason });
    // The faster probes of an unknown instance would multiply the load during a provider's outage.
    const delayMs = hasGraceElapsed
      ? intervalMs
      : computeThrottledDelayMs(health, intervalMs, retryAfterMs);
    this.health.recordResult(instance, result, delayMs);
    return delayMs;
  }

  private async probeIfActive({
    subject: instance,
    state,
    dueAt,
    isActive,
  }: TaskRun<TaskState>): Promise<ProbeResult | undefined> {
    if (!isActive) return undefined;
    if (!state.hasTimedOut)
      this.maxLagMs.current = Math.max(this.maxLagMs.current, this.scheduler.clock.now() - dueAt);
    return this.health.probeInstance(instance, state.cardCheck);
  }

  private hasMinHealthyInstances(): boolean {
    let healthyCount = 0;
    for (const { subject: instance } of this.schedule.tasks.values()) {
      if (instance.record.health === 'healthy' && ++healthyCount >= MIN_HEALTHY_FOR_GUARD)
        return true;
    }
    return false;
  }

  private publishGuardState(): void {
    const now = this.scheduler.clock.now();
    if (this.schedule.tasks.size === 0) this.partitionGuard.resetIfExpired(now);
    const isIsolated = this.partitionGuard.isActive(now);
    if (isIsolated === this.replicas.isIsolated) return;
    this.replicas.isIsolated = isIsolated;
    this.logger.warn(
      isIsolated
        ? 'Partition guard active: no probe receives a response; suppressing transitions to unhealthy'
        : 'Partition guard inactive: no longer suppressing transitions to unhealthy',
    );
  }
}

function getProbeHealth({ record }: InstanceView): Health {
  return getProbeStatus(record).health;
}
