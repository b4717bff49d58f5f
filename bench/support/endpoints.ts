import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** Each endpoint is a path on one of these servers. */
const SERVER_COUNT = 2000;
const TASK_NOT_FOUND = { code: -32_001, message: 'Task not found' };

/** Any number of A2A endpoints on loopback, which answer probes until the process ends. */
export class MockEndpoints {
  probeCount = 0;
  /** The endpoints serve no card, which is the card check's most expensive case. */
  cardRequestCount = 0;
  private servers: Server[] = [];

  /** An endpoint hangs if `shouldRespond` returns false for its index. */
  static async start(
    shouldRespond: (index: number) => boolean = () => true,
  ): Promise<MockEndpoints> {
    const endpoints = new MockEndpoints();
    endpoints.servers = Array.from({ length: SERVER_COUNT }, () =>
      createServer((request, response) => {
        if (request.method === 'GET') {
          endpoints.cardRequestCount++;
          response.writeHead(404).end();
          return;
        }
        endpoints.probeCount++;
        if (!shouldRespond(Number(request.url?.slice(1)))) return;
        respondTaskNotFound(request, response);
      })
        .listen(0, '127.0.0.1')
        .unref(),
    );
    await Promise.all(endpoints.servers.map((server) => once(server, 'listening')));
    return endpoints;
  }

  getUrl(index: number): string {
    const { port } = (this.servers[index % SERVER_COUNT] as Server).address() as AddressInfo;
    return `http://127.0.0.1:${port}/${index}`;
  }
}

export function respondTaskNotFound(request: IncomingMessage, response: ServerResponse): void {
  json(request).then(
    (body) => {
      const { id } = body as { id: unknown };
      return response.end(JSON.stringify({ jsonrpc: '2.0', id, error: TASK_NOT_FOUND }));
    },
    () => response.destroy(),
  );
}
