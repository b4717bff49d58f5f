const MAX_TRACKED_KEYS = 10_000;

/** Opens for a key after `threshold` consecutive failures, then allows one trial per `resetTimeoutMs`. */
export class CircuitBreaker {
  private readonly stateByKey = new Map<string, { failureCount: number; openUntil: number }>();

  constructor(
    private readonly threshold: number,
    private readonly resetTimeoutMs: number,
  ) {}

  /** In the half-open state, returning true consumes the trial request. */
  allowRequest(key: string): boolean {
    const state = this.stateByKey.get(key);
    if (!state || state.failureCount < this.threshold) return true;
    if (Date.now() < state.openUntil) return false;
    state.openUntil = Date.now() + this.resetTimeoutMs;
    return true;
  }

  recordSuccess(key: string): void {
    this.stateByKey.delete(key);
  }

  recordFailure(key: string): void {
    const failureCount = (this.stateByKey.get(key)?.failureCount ?? 0) + 1;
    this.stateByKey.set(key, { failureCount, openUntil: Date.now() + this.resetTimeoutMs });
    const [oldestKey = ''] = this.stateByKey.keys();
    if (this.stateByKey.size > MAX_TRACKED_KEYS) this.stateByKey.delete(oldestKey);
  }
}
