import type { Health, HealthStatus } from '../domain/agents/agent.js';

export const FAILURE_THRESHOLD = 3;
export const SUCCESS_THRESHOLD = 2;

/** Agents often register just before they listen. */
const STARTUP_GRACE_MS = 3000;
const FAST_RETRY_PERIOD_MS = 20_000;
const INITIAL_RETRY_DELAY_MS = 100;
/** The delay before a result that contradicts the status is confirmed. */
const CONFIRMATION_DELAY_MS = 2000;
/** An instance that has been down for an hour is probed every two minutes. */
const BACKOFF_RATIO = 1 / 30;
export const MAX_BACKOFF_MS = 5 * 60_000;
const JITTER_ALLOWANCE = 1.125;
const MIN_TIMEOUT_MS = 2000;
const MAX_TIMEOUT_MS = 5000;
/** Covers a probe timeout and a failover between replicas. */
const RESULT_TTL_MARGIN_MS = 10_000;
const TOKEN_GRACE_INTERVAL_COUNT = 10;
const MAX_TOKEN_GRACE_MS = 5 * 60_000;

/** The latest consecutive results with the same value of `passed`. */
export interface ResultStreak {
  passed: boolean;
  length: number;
  startedAt: number;
}

export function extendStreak(
  streak: ResultStreak | undefined,
  passed: boolean,
  now: number,
): ResultStreak {
  return streak?.passed === passed
    ? { passed, length: streak.length + 1, startedAt: streak.startedAt }
    : { passed, length: 1, startedAt: now };
}

/**
 * Returns the status after `streak`, whose last result has `reason`, or undefined if
 * `streak.length` is below the threshold for a transition.
 */
export function evaluateStatus(
  health: Health,
  streak: ResultStreak,
  reason: string,
  now: number,
): HealthStatus | undefined {
  if (streak.passed) {
    return health !== 'unhealthy' || streak.length >= SUCCESS_THRESHOLD
      ? { health: 'healthy', reason }
      : undefined;
  }
  const hasReachedThreshold = streak.length >= FAILURE_THRESHOLD;
  switch (health) {
    case 'healthy':
      return hasReachedThreshold ? { health: 'unhealthy', reason } : undefined;
    case 'unknown':
      return {
        health:
          hasReachedThreshold && now - streak.startedAt >= STARTUP_GRACE_MS
            ? 'unhealthy'
            : 'unknown',
        reason,
      };
    case 'unhealthy':
      return { health, reason };
  }
}

export interface ProbeDelayInput {
  health: Health;
  streak: ResultStreak;
  intervalMs: number;
  /** The time since `health` last changed. */
  ageMs: number;
  /** The time since a process last registered the instance. */
  sinceRegistrationMs: number;
}

export function computeNextDelayMs({
  health,
  streak,
  intervalMs,
  ageMs,
  sinceRegistrationMs,
}: ProbeDelayInput): number {
  if (streak.passed && health === 'healthy') return intervalMs;
  if (
    health === 'unknown' ||
    (health === 'unhealthy' && sinceRegistrationMs < FAST_RETRY_PERIOD_MS)
  ) {
    return Math.min(
      intervalMs,
      CONFIRMATION_DELAY_MS,
      INITIAL_RETRY_DELAY_MS * 2 ** (streak.length - 1),
    );
  }
  if (streak.passed || health === 'healthy') return Math.min(intervalMs, CONFIRMATION_DELAY_MS);
  return Math.max(intervalMs, Math.min(ageMs * BACKOFF_RATIO, MAX_BACKOFF_MS));
}

/** The delay after a 429. It is long enough that the scheduler's jitter cannot undercut it. */
export function computeThrottledDelayMs(
  health: Health,
  intervalMs: number,
  retryAfterMs: number,
): number {
  const usualDelayMs =
    health === 'unknown' ? Math.min(intervalMs, CONFIRMATION_DELAY_MS) : intervalMs;
  return Math.max(usualDelayMs, retryAfterMs * JITTER_ALLOWANCE);
}

/** Returns the time for which a status is retained while probes fail with `token_unavailable`. */
export function computeTokenGraceMs(intervalMs: number): number {
  return Math.min(TOKEN_GRACE_INTERVAL_COUNT * intervalMs, MAX_TOKEN_GRACE_MS);
}

export function computeTimeoutMs(intervalMs: number): number {
  return Math.min(Math.max(intervalMs, MIN_TIMEOUT_MS), MAX_TIMEOUT_MS);
}

/** Returns the time after which a result is stale, unless a newer one replaces it. */
export function computeResultTtlMs(intervalMs: number, delayMs: number): number {
  return 3 * Math.max(intervalMs, delayMs) + RESULT_TTL_MARGIN_MS;
}
