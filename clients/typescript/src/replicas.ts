import type { IncomingMessage } from 'node:http';
import { readErrorResponse, isConnectError, getErrorMessage, RollcallError } from './errors.js';
import { sendRequest } from './http.js';
import { Deadline, addJitter, sleep } from './timing.js';
import type { TlsLoader } from './tls.js';

const MAX_ROUNDS = 4;
/** For a longer Retry-After, the error is thrown with `retryAfterSeconds` set. */
const MAX_RETRY_AFTER_SECONDS = 5;

export interface ApiRequest<Result> {
  method: string;
  path: string;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Whether it may be retried when its outcome is unknown. Default: true unless `method` is POST. */
  isIdempotent?: boolean;
  /** Reads the successful response of the replica at `url`. The request timeout includes it. */
  read(response: IncomingMessage, url: string): Result | Promise<Result>;
}

/** Sends each request to the replica that last responded, and fails over to the others. */
export class Replicas {
  private preferredIndex = 0;

  constructor(
    private readonly urls: string[],
    private readonly timeoutMs: number,
    private readonly tls: TlsLoader,
  ) {}

  async send<Result>(request: ApiRequest<Result>): Promise<Result> {
    for (let round = 1; ; round++) {
      try {
        return await this.sendToAny(request);
      } catch (error) {
        const seconds = error instanceof RollcallError ? error.retryAfterSeconds : undefined;
        if (seconds === undefined || seconds > MAX_RETRY_AFTER_SECONDS || round === MAX_ROUNDS) {
          throw error;
        }
        await sleep(seconds * 1000 + addJitter(100), { signal: request.signal });
      }
    }
  }

  /** Makes the next replica the preferred one, for example after a response stream fails. */
  rotatePreferred(): void {
    this.preferredIndex = (this.preferredIndex + 1) % this.urls.length;
  }

  /** Starts with the preferred replica. */
  getOrderedUrls(): string[] {
    return [...this.urls.slice(this.preferredIndex), ...this.urls.slice(0, this.preferredIndex)];
  }

  private async sendToAny<Result>(request: ApiRequest<Result>): Promise<Result> {
    const { isIdempotent = request.method !== 'POST' } = request;
    const failures: RollcallError[] = [];
    for (const url of this.getOrderedUrls()) {
      this.preferredIndex = this.urls.indexOf(url);
      try {
        return await this.sendTo(url, request);
      } catch (error) {
        request.signal?.throwIfAborted();
        const failure = error instanceof RollcallError ? error : createUnreachableError(url, error);
        const hadNoEffect = failure.status === 503 || isConnectError(failure);
        if (failure.isRefusal || failure.status === 429 || !(isIdempotent || hadNoEffect)) {
          throw failure;
        }
        failures.push(failure);
      }
    }
    this.rotatePreferred();
    // An error response is more informative than a connection error.
    throw (
      failures.find(({ code }) => code !== 'unreachable') ??
      new RollcallError('unreachable', failures.map(({ message }) => message).join(' '), {
        cause: failures[0]?.cause,
      })
    );
  }

  private async sendTo<Result>(url: string, request: ApiRequest<Result>): Promise<Result> {
    const { method, path, headers, body, timeoutMs = Infinity } = request;
    const deadline = new Deadline(request.signal).set(Math.min(timeoutMs, this.timeoutMs));
    try {
      const response = await sendRequest(
        url + path,
        { method, headers, signal: deadline.signal, ...(await this.tls.loadMaterial()) },
        body,
      );
      if (Number(response.statusCode) >= 300) throw await readErrorResponse(response, url);
      return await request.read(response, url);
    } catch (error) {
      // Throw the timeout error instead: a truncated response fails with only "aborted".
      deadline.signal.throwIfAborted();
      throw error;
    } finally {
      deadline.clear();
    }
  }
}

function createUnreachableError(url: string, cause: unknown): RollcallError {
  return new RollcallError('unreachable', `Cannot reach ${url}: ${getErrorMessage(cause)}.`, {
    cause,
  });
}
