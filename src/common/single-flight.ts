/** Concurrent calls with the same key share one execution. */
export class SingleFlight<Result, Key = string> {
  private readonly executions = new Map<Key, Promise<Result>>();

  has(key: Key): boolean {
    return this.executions.has(key);
  }

  run(key: Key, execute: () => Promise<Result>): Promise<Result> {
    return this.executions.getOrInsertComputed(key, () =>
      execute().finally(() => this.executions.delete(key)),
    );
  }

  /** Like `run`, but shares only an execution that starts after this call. */
  async runFresh(key: Key, execute: () => Promise<Result>): Promise<Result> {
    await this.waitFor(key);
    return this.run(key, execute);
  }

  /** Waits until the execution in progress, if any, has settled. */
  async waitFor(key: Key): Promise<void> {
    await this.executions.get(key)?.catch(() => undefined);
  }

  async waitForAll(): Promise<void> {
    await Promise.allSettled(this.executions.values());
  }
}
