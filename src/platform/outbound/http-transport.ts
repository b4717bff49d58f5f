import { LRUCache } from 'lru-cache';
import pTimeout from 'p-timeout';
import { ConnectionPools, type ConnectionOptions } from './connection-pools.js';
import { decodeContent } from './content-decoding.js';
import { isHttp2OnlyError, startHttp2Exchange } from './http2-exchange.js';
import { OutboundError } from './outbound-error.js';
import { getProxyUrl } from './proxy-rule.js';
import { ResponseCollector } from './response-collector.js';
import type {
  Exchange,
  ParsedRequest,
  Transport,
  TransportRequest,
  TransportResponse,
  TransportResult,
} from './transport.js';

const HTTP_VERSION_NOT_SUPPORTED = 505;
const MAX_HTTP2_ORIGINS = 10_000;
const HTTP2_ORIGIN_TTL_MS = 10 * 60_000;

/**
 * Sends requests from the calling thread. It prefers HTTP/1.1, where a timeout closes the
 * connection: over HTTP/2 the next request would reuse a dead one.
 */
export class HttpTransport implements Transport {
  private readonly pools: ConnectionPools;
  /** The origins that have rejected HTTP/1.1 and responded over HTTP/2. */
  private readonly http2Origins = new LRUCache<string, true>({
    maxSize: MAX_HTTP2_ORIGINS,
    sizeCalculation: () => 1,
    ttl: HTTP2_ORIGIN_TTL_MS,
  });

  constructor(private readonly options: ConnectionOptions) {
    this.pools = new ConnectionPools(options);
  }

  async send(request: TransportRequest): Promise<TransportResult> {
    const startedAt = performance.now();
    try {
      const url = new URL(request.url);
      this.options.guard.checkLiteral(url);
      const deadline = startedAt + request.timeoutMs - request.elapsedMs;
      const encoded = await this.sendInSupportedVersion({ ...request, url, deadline });
      const response = await decodeContent(encoded, request.maxBytes);
      return { response, durationMs: performance.now() - startedAt };
    } catch (error) {
      const { failure, message } = OutboundError.from(error);
      return { failure, message, durationMs: performance.now() - startedAt };
    }
  }

  /** Throws if a request to `url` is forbidden. It resolves the host, but does not connect. */
  async check(url: URL, timeoutMs: number): Promise<void> {
    const { guard, proxy } = this.options;
    const check: Promise<unknown> = getProxyUrl(proxy, url)
      ? guard.resolveTunnelHost(url)
      : guard.check(url);
    await awaitUntil(check, performance.now() + timeoutMs, timeoutMs).catch((error: unknown) => {
      throw OutboundError.from(error);
    });
  }

  destroy(): Promise<void> {
    return this.pools.destroy();
  }

  private async sendInSupportedVersion(request: ParsedRequest): Promise<TransportResponse> {
    if (request.isHttp2) return this.sendHttp2(request);
    const { origin } = request.url;
    const isKnownHttp2 = this.http2Origins.has(origin);
    if (!isKnownHttp2) {
      try {
        const response = await this.sendHttp1(request);
        if (response.status !== HTTP_VERSION_NOT_SUPPORTED) return response;
        return await this.sendHttp2(request).catch(() => response);
      } catch (error) {
        if (!isHttp2OnlyError(error)) throw error;
      }
    }
    try {
      const response = await this.sendHttp2(request);
      if (!isKnownHttp2) this.http2Origins.set(origin, true);
      return response;
    } catch (error) {
      this.http2Origins.delete(origin);
      throw error;
    }
  }

  private async sendHttp1(request: ParsedRequest, isRetry = false): Promise<TransportResponse> {
    const { url, headers, body, tls } = request;
    const pool = this.pools.getPool(url.origin, tls);
    const mayRetry = this.options.isForPolling && !isRetry && pool.stats.free > 0;
    const collector = new ResponseCollector(request);
    const method = body === undefined ? 'GET' : 'POST';
    pool.dispatch({ path: url.pathname + url.search, method, headers, body }, collector);
    try {
      return await awaitResponse(collector, request);
    } catch (error) {
      // The server may have closed the idle connection just as the request was sent.
      if (!mayRetry || OutboundError.from(error).failure !== 'connection_closed') throw error;
      return this.sendHttp1(request, true);
    }
  }

  private sendHttp2(request: ParsedRequest): Promise<TransportResponse> {
    const connection = this.pools.getConnector(request.tls).connect(request.url, 'h2');
    return awaitResponse(startHttp2Exchange(connection, request), request);
  }
}

function awaitResponse(
  exchange: Exchange,
  { deadline, timeoutMs }: ParsedRequest,
): Promise<TransportResponse> {
  return awaitUntil(exchange.response, deadline, timeoutMs).finally(() => exchange.abort());
}

function awaitUntil<T>(promise: Promise<T>, deadline: number, timeoutMs: number): Promise<T> {
  return pTimeout(promise, {
    milliseconds: Math.max(Math.ceil(deadline - performance.now()), 1),
    fallback() {
      throw new OutboundError('timeout', `no response within ${timeoutMs} ms`);
    },
  });
}
