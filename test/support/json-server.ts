import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { ApiResponse } from './api.js';

export interface ReceivedRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: ApiResponse['body'];
}

/**
 * Returns an object to send as JSON, a string to send unchanged, or a status code. With undefined,
 * the request hangs.
 */
type RequestHandler = (request: ReceivedRequest) => object | string | number | undefined;

/** A loopback server that parses JSON requests and records them in `received`. */
export class JsonServer {
  readonly received: ReceivedRequest[] = [];
  private readonly server = createServer((request, response) => {
    json(request).then(
      (body) => {
        const received = { path: request.url ?? '', headers: request.headers, body };
        this.received.push(received);
        const result = this.answer(received);
        if (typeof result === 'number') response.writeHead(result).end();
        else if (result) response.end(typeof result === 'string' ? result : JSON.stringify(result));
      },
      () => response.destroy(),
    );
  });

  private constructor(public answer: RequestHandler) {}

  static async start(answer: RequestHandler): Promise<JsonServer> {
    const mock = new JsonServer(answer);
    await once(mock.server.listen(0, '127.0.0.1'), 'listening');
    return mock;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}
