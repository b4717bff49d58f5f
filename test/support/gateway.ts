import { once } from 'node:events';
import { createServer, request, type IncomingMessage, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';
import { findFreePort } from './ports.js';

/** Returns true to intercept the request: it then gets what was written to `response`, or hangs. */
type FaultInjector = (request: IncomingMessage, response: ServerResponse) => boolean;

/** A loopback HTTP proxy to a test server, which simulates a failing replica. */
export class Gateway {
  url = '';
  fault?: FaultInjector;
  readonly requests: IncomingMessage[] = [];
  private port = 0;
  private readonly server = createServer((incoming, response) => {
    this.requests.push(incoming);
    if (this.fault?.(incoming, response)) return;
    const { method, url, headers } = incoming;
    const forwarded = request(
      this.target + url,
      { method, headers, agent: false },
      (upstreamResponse) => {
        // The client may have aborted the request.
        if (response.destroyed) {
          upstreamResponse.destroy();
          return;
        }
        response
          .writeHead(upstreamResponse.statusCode ?? 502, upstreamResponse.headers)
          .flushHeaders();
        pipeline(upstreamResponse, response, () => undefined);
      },
    );
    pipeline(incoming, forwarded, () => undefined);
  });

  constructor(private readonly target: string) {}

  /** Starts listening. Reuses the port after `close`. */
  async open(): Promise<this> {
    this.port ||= await findFreePort();
    this.url = `http://127.0.0.1:${this.port}`;
    await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
    return this;
  }

  async close(): Promise<void> {
    if (!this.server.listening) return;
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  /** Returns the requests whose method and path start with `prefix`, such as `PUT /leases`. */
  getRequests(prefix: string): IncomingMessage[] {
    return this.requests.filter(({ method, url }) => `${method} ${url}`.startsWith(prefix));
  }

  /** Responds to the next request that matches `prefix` with a problem document. */
  failOnce(prefix: string, status: number, code: string, headers = {}): void {
    this.fault = ({ method, url }, response) => {
      if (!`${method} ${url}`.startsWith(prefix)) return false;
      this.fault = undefined;
      response.writeHead(status, { 'content-type': 'application/problem+json', ...headers });
      response.end(JSON.stringify({ code, detail: `Injected error ${code}.` }));
      return true;
    };
  }
}

/** Returns a function that opens gateways, which close after each test. */
export function useGateways(server: { url: string }) {
  const gateways: Gateway[] = [];
  afterEach(() => Promise.all(gateways.splice(0).map((gateway) => gateway.close())));
  return () => {
    const gateway = new Gateway(server.url);
    gateways.push(gateway);
    return gateway.open();
  };
}
