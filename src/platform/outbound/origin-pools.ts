// undici's entry point also loads fetch, WebSocket and the caches, which take 7 MB in each thread.
import Pool from 'undici/lib/dispatcher/pool.js';

/**
 * The remaining number of origins that may keep idle connections. All `OriginPools` share one
 * budget.
 */
export interface KeepAliveBudget {
  originCount: number;
}

/**
 * A pool for each origin that has a connection or a request. undici's `Agent` is not used because
 * it iterates over every open origin whenever one closes, and a fleet has thousands.
 */
export class OriginPools {
  private readonly pools = new Map<string, Pool>();

  constructor(
    private readonly options: Pool.Options,
    private readonly keepAliveBudget: KeepAliveBudget = { originCount: Infinity },
  ) {}

  getDispatcher(origin: string): Pool {
    return this.pools.getOrInsertComputed(origin, () => this.createPool(origin));
  }

  /** Lets requests finish. */
  async close(): Promise<void> {
    await Promise.all(this.pools.values().map((pool) => pool.close()));
  }

  async destroy(): Promise<void> {
    await Promise.all(this.pools.values().map((pool) => pool.destroy()));
  }

  private createPool(origin: string): Pool {
    const keepsAlive = this.keepAliveBudget.originCount > 0;
    if (keepsAlive) this.keepAliveBudget.originCount--;
    // With `pipelining` 0, undici closes each connection after its response.
    const pool = new Pool(origin, keepsAlive ? this.options : { ...this.options, pipelining: 0 });
    const evictIfUnused = (): void => {
      const { connected, size } = pool.stats;
      if (connected > 0 || size > 0 || this.pools.get(origin) !== pool) return;
      this.pools.delete(origin);
      if (keepsAlive) this.keepAliveBudget.originCount++;
      void pool.destroy();
    };
    // `pool.stats` is updated only after these events.
    const scheduleEviction = (): void => queueMicrotask(evictIfUnused);
    // A first request that is rejected as malformed emits neither event.
    scheduleEviction();
    return pool.on('disconnect', scheduleEviction).on('connectionError', scheduleEviction);
  }
}
