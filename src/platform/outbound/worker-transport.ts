import { Worker } from 'node:worker_threads';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { getWorkerUrl } from '../../common/package.js';
import { Problem } from '../../common/problem.js';
import { formatEgressPolicy } from '../config/egress-policy.js';
import { Settings } from '../config/settings.js';
import { LOGGER, type Logger } from '../telemetry/logger.js';
import type { RequestBatch, ResultBatch, TransportWorkerData } from './transport-messages.js';
import type { Transport, TransportRequest, TransportResult } from './transport.js';

const RESTART_DELAY_MS = 1000;
/** Most of a request's objects live as long as its socket, so a larger young generation frees few more. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

/**
 * Sends requests from a worker thread, which starts with the first one. If the thread exits, its
 * requests reject with a `Problem`, which is no evidence about their destinations.
 */
@Injectable()
export class WorkerTransport implements Transport, OnApplicationShutdown {
  private worker?: Worker;
  private readonly unsentRequests: RequestBatch = [];
  private readonly pendingById = new Map<number, PromiseWithResolvers<TransportResult>>();
  private nextId = 0;
  private restartAt = 0;
  private isShutDown = false;

  constructor(
    private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  send(request: TransportRequest): Promise<TransportResult> {
    if (this.isShutDown || (!this.worker && performance.now() < this.restartAt))
      return Promise.reject(createUnavailableError());
    this.worker ??= this.startWorker();
    if (this.unsentRequests.length === 0)
      setImmediate(() => this.worker?.postMessage(this.unsentRequests.splice(0)));
    const pending = Promise.withResolvers<TransportResult>();
    this.pendingById.set(this.nextId, pending);
    this.unsentRequests.push([this.nextId++, request]);
    return pending.promise;
  }

  async onApplicationShutdown(): Promise<void> {
    this.isShutDown = true;
    await this.worker?.terminate();
  }

  private startWorker(): Worker {
    const { egress, proxy, memory } = this.settings;
    const workerData: TransportWorkerData = {
      egressEntries: formatEgressPolicy(egress),
      proxy,
      keepAliveOriginCount: memory.keepAliveOriginCount,
    };
    let cause: unknown;
    return new Worker(getWorkerUrl('transport'), { workerData, resourceLimits: RESOURCE_LIMITS })
      .on('message', (results: ResultBatch) => this.resolveRequests(results))
      .on('error', (error) => (cause = error))
      .on('exit', (exitCode) => this.handleExit(exitCode, cause));
  }

  private resolveRequests(results: ResultBatch): void {
    for (const [id, result] of results) {
      this.pendingById.get(id)?.resolve(restoreBody(result));
      this.pendingById.delete(id);
    }
  }

  private handleExit(exitCode: number, cause: unknown): void {
    this.worker = undefined;
    this.restartAt = performance.now() + RESTART_DELAY_MS;
    if (!this.isShutDown)
      this.logger.error(
        { err: cause },
        `The probe thread exited with code ${exitCode}; restarting it in ${RESTART_DELAY_MS} ms.`,
      );
    const error = createUnavailableError();
    for (const { reject } of this.pendingById.values()) reject(error);
    this.pendingById.clear();
    this.unsentRequests.length = 0;
  }
}

function restoreBody(result: TransportResult<string>): TransportResult {
  if ('failure' in result) return result;
  const { status, headers, body } = result.response;
  const response = { status, headers, body: Buffer.from(body, 'latin1') };
  return { durationMs: result.durationMs, response };
}

function createUnavailableError(): Problem {
  const detail = 'The probe thread is not running; retry in 1 second.';
  return new Problem('overloaded', detail, { retryAfterSeconds: 1 });
}
