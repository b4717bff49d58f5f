import { once } from 'node:events';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { MIB } from '../../../common/units.js';
import { getWorkerUrl } from '../../../common/package.js';
import { getFreeBytes, releaseReserveIfDiskFull } from './disk-space.js';

const RESTART_DELAY_MS = 1000;
/** After a failed restart, while the disk is still full. Each attempt costs seconds of CPU time. */
const FULL_DISK_RETRY_MS = 30_000;
/** Two WAL segments. With less free space, a crash is attributed to a full disk. */
const MIN_FREE_BYTES = 32 * MIB;

export interface PgliteWorkerData {
  clusterDirectory: string;
  socketPath: string;
}

/**
 * Supervises the PGlite worker. Postgres aborts when it cannot write its WAL, and recovers only on
 * a restart. This class restarts it, and discovery is served from memory meanwhile.
 */
export class PgliteThread {
  /** The cause of the crash, until recovery succeeds. */
  failure?: Error;
  private worker?: Worker;
  private recovery?: Promise<void>;
  private isStopping = false;

  constructor(private readonly data: PgliteWorkerData) {}

  private get directory(): string {
    return dirname(this.data.clusterDirectory);
  }

  async start(): Promise<void> {
    await releaseReserveIfDiskFull(this.directory);
    const worker = new Worker(getWorkerUrl('pglite'), { workerData: this.data });
    // An error ends the worker, and `exit` follows.
    let workerError: unknown;
    worker.on('error', (error) => (workerError = error));
    await new Promise((resolve, reject) => {
      worker.once('message', resolve).once('exit', () => {
        this.failure = this.toCrashError(workerError);
        reject(this.failure);
      });
    });
    this.worker = worker;
    this.failure = undefined;
    worker.once('exit', () => {
      this.worker = undefined;
      this.recovery = this.recover();
    });
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await this.recovery;
    if (!this.worker) return;
    this.worker.postMessage('stop');
    await once(this.worker, 'exit');
  }

  private async recover(): Promise<void> {
    let retryAt = 0;
    while (!this.worker && !this.isStopping) {
      await sleep(RESTART_DELAY_MS);
      if (this.isStopping || (this.isLowOnSpace() && performance.now() < retryAt)) continue;
      // A failed start stores its cause in `failure`.
      await this.start().catch(() => undefined);
      retryAt = performance.now() + FULL_DISK_RETRY_MS;
    }
  }

  /** PGlite's own errors do not say that the disk is full. */
  private toCrashError(workerError: unknown): Error {
    if (this.isLowOnSpace())
      return Object.assign(new Error('The disk is full'), { code: 'ENOSPC' });
    return workerError instanceof Error
      ? workerError
      : new Error('Postgres aborted', { cause: workerError });
  }

  private isLowOnSpace(): boolean {
    return getFreeBytes(this.directory) < MIN_FREE_BYTES;
  }
}
