import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, request as sendRequest, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../certificates.js';
import type { KubeApiServer } from '../kube-apiserver.js';

/** Forwards requests to a real API server, so that a test can count, change or fail them. */
export class ApiProxy {
  url = '';
  ca = '';
  /** May change `url`. If it returns a status, the request gets that and is not forwarded. */
  intercept: (url: URL) => number | void = () => undefined;
  private readonly watches = new Map<ServerResponse, IncomingMessage>();
  private server?: Server;

  constructor(private readonly target: KubeApiServer) {}

  get watchCount(): number {
    return this.watches.size;
  }

  async start(): Promise<void> {
    const { ca, issue } = await createCertificateAuthority('proxy-ca');
    this.server = createServer(await issue('CN=proxy', LOOPBACK_NAMES), (request, response) =>
      this.forwardRequest(request, response),
    );
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.ca = ca;
    this.url = `https://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Ends the open watches without an error, as the server does at their timeout. */
  endWatches(): void {
    for (const [response, upstream] of this.watches) {
      upstream.unpipe(response);
      response.end();
    }
  }

  stop(): void {
    this.server?.close().closeAllConnections();
  }

  private forwardRequest(request: IncomingMessage, response: ServerResponse): void {
    const url = new URL(request.url ?? '', this.target.url);
    const status = this.intercept(url);
    if (status) return void response.writeHead(status).end();
    const headers = { authorization: request.headers.authorization };
    const outgoing = sendRequest(url, { ca: this.target.ca, headers, agent: false }, (upstream) => {
      response.writeHead(upstream.statusCode ?? 502).flushHeaders();
      if (url.searchParams.has('watch')) this.watches.set(response, upstream);
      upstream.on('error', () => response.destroy()).pipe(response);
    });
    response.on('close', () => {
      this.watches.delete(response);
      outgoing.destroy();
    });
    outgoing.on('error', () => response.destroy()).end();
  }
}
