import { Worker } from 'node:worker_threads';
import pTimeout from 'p-timeout';
import { getWorkerUrl } from '../../../common/package.js';
import { getErrorMessage } from '../../../common/problem.js';
import { EmbedderError, type Embedder } from './embedder.js';
import type { ModelResponse, ModelWorkerData } from './model.worker.js';

const MAX_PENDING_TEXTS = 256;
const STOP_TIMEOUT_MS = 2000;

/** Runs a sentence embedding model on a worker thread. */
export class LocalEmbedder implements Embedder {
  readonly name: string;
  private worker?: Worker;
  private readonly pendingResolvers: ((response: ModelResponse) => void)[] = [];
  private lastResponse: Promise<unknown> = Promise.resolve();

  constructor(private readonly data: ModelWorkerData) {
    this.name = data.model;
  }

  async start(): Promise<void> {
    if (this.worker) return;
    const worker = new Worker(getWorkerUrl('model'), {
      workerData: this.data,
    });
    let exitReason = 'its worker thread exited';
    this.worker = worker
      .on('message', (response: ModelResponse) => this.pendingResolvers.shift()?.(response))
      .on('error', (error) => (exitReason = getErrorMessage(error)))
      .on('exit', () => {
        if (this.worker === worker) this.worker = undefined;
        for (const resolve of this.pendingResolvers.splice(0)) resolve({ error: exitReason });
      });
    try {
      await this.embedText('ready');
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** Sequential, so that a query is queued behind at most one card text. */
  async embed(texts: string[]): Promise<Int8Array[]> {
    const vectors: Int8Array[] = [];
    for (const text of texts) vectors.push(await this.embedText(text));
    return vectors;
  }

  async stop(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    // Terminating the worker while it is in native code can crash the process.
    await pTimeout(this.lastResponse, { milliseconds: STOP_TIMEOUT_MS, message: false });
    await worker?.terminate();
  }

  private async embedText(text: string): Promise<Int8Array> {
    const response = await this.sendRequest(text);
    if ('vector' in response) return response.vector;
    throw new EmbedderError(`The model in ROLLCALL_EMBEDDINGS cannot be used: ${response.error}`);
  }

  private async sendRequest(text: string): Promise<ModelResponse> {
    if (!this.worker) return { error: 'it is not loaded' };
    if (this.pendingResolvers.length >= MAX_PENDING_TEXTS)
      return { error: `its queue is full (${MAX_PENDING_TEXTS} texts)` };
    const response = new Promise<ModelResponse>((resolve) => this.pendingResolvers.push(resolve));
    this.lastResponse = response;
    this.worker.postMessage(text);
    return response;
  }
}
