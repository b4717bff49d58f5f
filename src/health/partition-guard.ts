export const MIN_HEALTHY_FOR_GUARD = 10;
export const MAX_GUARD_DURATION_MS = 60_000;

/** Failures without any response, which a local network partition would also cause. */
const NO_RESPONSE_REASONS = new Set(['timeout', 'host_not_found', 'network_error']);

export function isNoResponse(reason: string): boolean {
  return NO_RESPONSE_REASONS.has(reason);
}

/**
 * Prevents a partitioned replica from marking its instances unhealthy. A failure is suppressed
 * unless a probe has received a response since `failingSince`, or `MAX_GUARD_DURATION_MS` has
 * elapsed.
 */
export class PartitionGuard {
  private lastResponseAt = -Infinity;
  private activatedAt?: number;

  /** Call for any response, including an error or a refused connection. */
  recordResponse(now: number): void {
    this.lastResponseAt = now;
    this.activatedAt = undefined;
  }

  shouldSuppressFailure(
    failingSince: number,
    hasMinHealthyInstances: () => boolean,
    now: number,
  ): boolean {
    if (this.lastResponseAt >= failingSince || !hasMinHealthyInstances()) return false;
    this.activatedAt ??= now;
    return this.isActive(now);
  }

  isActive(now: number): boolean {
    return this.activatedAt !== undefined && now - this.activatedAt < MAX_GUARD_DURATION_MS;
  }

  /**
   * Lets the guard activate again on a replica that has handed off its instances, and so cannot
   * observe whether the partition has ended.
   */
  resetIfExpired(now: number): void {
    if (!this.isActive(now)) this.activatedAt = undefined;
  }
}
