import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { addToCounter } from './counters.js';
import { Problem } from './problem.js';
import { quote } from './text.js';

/** The event loop utilization, from 0 to 1, above which the process counts as busy. */
const BUSY_UTILIZATION = 0.9;

export interface BatchLimits<Item> {
  /** The maximum total weight of a batch. A heavier item runs in a batch of its own. */
  maxBatchWeight: number;
  /** `add` rejects once the total size of the queued items reaches this value. */
  maxQueueSize: number;
  /** The default weight is 1. */
  getWeight?: (item: Item) => number;
  /** An item's size in the queue. The default is its weight. */
  getSize?: (item: Item) => number;
  /** Items with the same key may use half of `maxQueueSize`. Items without a key are exempt. */
  getShareKey?: (item: Item) => string | undefined;
  /** The delay after a batch if more items are queued. It trades latency for larger batches. */
  lingerMs?: number;
  /** The maximum delay of a batch while the event loop is busy. Larger batches cost less CPU. */
  maxDeferMs?: number;
}

/** Returns one result for each of `items`, in order. An `Error` result rejects only its item. */
export type BatchRunner<Item, Result> = (items: Item[]) => Promise<(Result | Error)[]>;

interface QueueEntry<Item, Result> {
  item: Item;
  weight: number;
  size: number;
  shareKey: string | undefined;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Runs one batch at a time. Items added meanwhile form the next; an idle batcher adds no delay. */
export class Batcher<Item, Result> {
  private readonly queue: QueueEntry<Item, Result>[] = [];
  private queuedWeight = 0;
  private queuedSize = 0;
  private readonly sizeByShareKey = new Map<string, number>();
  private drainPromise?: Promise<void>;
  private lastUtilization = performance.eventLoopUtilization();

  constructor(
    private readonly runBatch: BatchRunner<Item, Result>,
    private readonly limits: BatchLimits<Item>,
  ) {}

  add(item: Item): Promise<Result> {
    if (this.queuedSize >= this.limits.maxQueueSize) {
      const detail = 'Too many requests are queued for the database; retry in 1 second.';
      return Promise.reject(new Problem('overloaded', detail, { retryAfterSeconds: 1 }));
    }
    const shareKey = this.limits.getShareKey?.(item);
    if (shareKey && (this.sizeByShareKey.get(shareKey) ?? 0) >= this.limits.maxQueueSize / 2) {
      const detail = `The requests of ${quote(shareKey)} fill half of the write queue. Reduce their concurrency, and retry in 1 second.`;
      return Promise.reject(new Problem('overloaded', detail, { retryAfterSeconds: 1 }));
    }
    return new Promise((resolve, reject) => {
      const weight = this.limits.getWeight?.(item) ?? 1;
      const size = this.limits.getSize?.(item) ?? weight;
      this.queue.push({ item, weight, size, shareKey, resolve, reject });
      this.addSize(shareKey, size);
      this.queuedWeight += weight;
      this.drainPromise ??= this.drainQueue();
    });
  }

  /** Resolves once the queue is empty and no batch is running. */
  async waitUntilIdle(): Promise<void> {
    await this.drainPromise;
  }

  private async drainQueue(): Promise<void> {
    while (this.queue.length > 0) {
      // Lets the requests that have already reached the process join this batch.
      await nextTurn();
      await this.deferWhileBusy();
      await this.executeBatch(this.takeBatch());
      const { lingerMs, maxBatchWeight } = this.limits;
      if (lingerMs && this.queuedWeight > 0 && this.queuedWeight < maxBatchWeight)
        await sleep(lingerMs);
    }
    this.drainPromise = undefined;
  }

  private async deferWhileBusy(): Promise<void> {
    const { maxDeferMs = 0, maxBatchWeight } = this.limits;
    const deadline = performance.now() + maxDeferMs;
    while (performance.now() < deadline && this.queuedWeight < maxBatchWeight && this.hasBeenBusy())
      await sleep(1);
  }

  /** True if the event loop utilization since the previous call exceeds `BUSY_UTILIZATION`. */
  private hasBeenBusy(): boolean {
    const previousUtilization = this.lastUtilization;
    this.lastUtilization = performance.eventLoopUtilization();
    return (
      performance.eventLoopUtilization(this.lastUtilization, previousUtilization).utilization >
      BUSY_UTILIZATION
    );
  }

  private takeBatch(): QueueEntry<Item, Result>[] {
    let entryCount = 0;
    let batchWeight = 0;
    for (const { weight } of this.queue) {
      if (entryCount > 0 && batchWeight + weight > this.limits.maxBatchWeight) break;
      entryCount += 1;
      batchWeight += weight;
    }
    this.queuedWeight -= batchWeight;
    const batch = this.queue.splice(0, entryCount);
    for (const { shareKey, size } of batch) this.addSize(shareKey, -size);
    return batch;
  }

  private addSize(shareKey: string | undefined, size: number): void {
    this.queuedSize += size;
    if (shareKey) addToCounter(this.sizeByShareKey, shareKey, size);
  }

  private async executeBatch(batch: QueueEntry<Item, Result>[]): Promise<void> {
    try {
      const results = await this.runBatch(batch.map(({ item }) => item));
      batch.forEach((entry, index) => {
        const result = results[index];
        if (result instanceof Error) entry.reject(result);
        else entry.resolve(result as Result);
      });
    } catch (error) {
      for (const entry of batch) entry.reject(error);
    }
  }
}
