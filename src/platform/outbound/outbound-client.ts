import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { VERSION } from '../../common/package.js';
import { Settings } from '../config/settings.js';
import { CredentialStore } from './credential-store.js';
import { EgressGuard } from './egress-guard.js';
import { HttpTransport } from './http-transport.js';
import { OutboundError } from './outbound-error.js';
import type { OutboundResponse, OutboundRequest } from './outbound-request.js';
import { buildRedirectRequest, getRedirectLocation, resolveRedirectTarget } from './redirects.js';
import { RequestAuthorizer } from './request-authorizer.js';
import type { TransportRequest } from './transport.js';
import { WorkerTransport } from './worker-transport.js';

const MAX_REDIRECTS = 3;
const USER_AGENT = `rollcall/${VERSION}`;
/** Relative to the probe thread's budget. The main thread polls few origins. */
const KEEP_ALIVE_FRACTION = 1 / 8;

/**
 * The client for all outbound HTTP. Every request is checked against the egress policy, has a
 * timeout and a size limit, and fails with an `OutboundError`.
 */
@Injectable()
export class OutboundClient implements OnApplicationShutdown {
  private readonly localTransport: HttpTransport;
  private readonly authorizer: RequestAuthorizer;

  constructor(
    guard: EgressGuard,
    credentials: CredentialStore,
    { memory, proxy }: Settings,
    private readonly workerTransport: WorkerTransport,
  ) {
    this.localTransport = new HttpTransport({
      guard,
      proxy,
      keepAliveOriginCount: Math.ceil(memory.keepAliveOriginCount * KEEP_ALIVE_FRACTION),
      isForPolling: false,
    });
    this.authorizer = new RequestAuthorizer(credentials, (request) => this.request(request));
  }

  request(request: OutboundRequest): Promise<OutboundResponse> {
    return this.authorizer.sendAuthorized(request, (authorized) => this.send(authorized, false));
  }

  /** A request over HTTP/2 with prior knowledge, as gRPC needs. It follows no redirect. */
  requestHttp2(request: OutboundRequest): Promise<OutboundResponse> {
    return this.authorizer.sendAuthorized(request, (authorized) =>
      this.send({ ...authorized, followRedirects: false }, true),
    );
  }

  /** Throws if a request to `url` is forbidden. It resolves the host, but does not connect. */
  check(url: URL, timeoutMs: number): Promise<void> {
    return this.localTransport.check(url, timeoutMs);
  }

  onApplicationShutdown(): Promise<void> {
    return this.localTransport.destroy();
  }

  private async send(request: OutboundRequest, isHttp2: boolean): Promise<OutboundResponse> {
    const transport = request.isPolling ? this.workerTransport : this.localTransport;
    let current = request;
    let elapsedMs = 0;
    for (let redirectCount = 0; redirectCount <= MAX_REDIRECTS; redirectCount++) {
      const result = await transport.send(toTransportRequest(current, elapsedMs, isHttp2));
      elapsedMs += result.durationMs;
      request.onDuration?.(result.durationMs);
      if ('failure' in result) throw new OutboundError(result.failure, result.message);
      const location = getRedirectLocation(current, result.response);
      if (location === undefined) return { url: current.url, ...result.response };
      current = buildRedirectRequest(current, resolveRedirectTarget(current.url, location));
    }
    throw new OutboundError('bad_redirect', `more than ${MAX_REDIRECTS} redirects`);
  }
}

function toTransportRequest(
  request: OutboundRequest,
  elapsedMs: number,
  isHttp2: boolean,
): TransportRequest {
  const { url, body, timeoutMs, maxBytes, followRedirects } = request;
  const credential = request.credential?.origin === url.origin ? request.credential : undefined;
  return {
    url: url.href,
    headers: { 'user-agent': USER_AGENT, ...request.headers, ...credential?.headers },
    body,
    tls: credential && { ca: credential.ca, cert: credential.cert, key: credential.key },
    timeoutMs,
    elapsedMs,
    maxBytes,
    followRedirects,
    isHttp2,
  };
}
