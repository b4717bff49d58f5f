import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';

export const POD_PORT = 8080;
export const OTHER_POD_PORT = 9090;
const TASK_NOT_FOUND = { code: -32_001, message: 'Task not found' };

export interface MockPod {
  address: string;
  /** Without it, a request for the card gets 503. */
  card?: object;
  cardPath: string;
  /** If true, requests get no response. */
  isHanging: boolean;
  requestCount: number;
}

/** A2A agents at the addresses of `in-pod-network.sh`. One listener for each port serves all. */
export class MockPods {
  private readonly podByAddress = new Map<string, MockPod>();
  private readonly servers: Server[] = [];

  async start(): Promise<void> {
    if (!process.env.TEST_POD_NETWORK)
      throw new Error('Run this command with test/support/kubernetes/in-pod-network.sh.');
    for (const port of [POD_PORT, OTHER_POD_PORT]) {
      const server = createServer((request, response) => this.handleRequest(request, response));
      this.servers.push(server);
      await once(server.listen(port, '::'), 'listening');
    }
  }

  addPod(card: object | undefined, overrides: Partial<MockPod> = {}): MockPod {
    const index = this.podByAddress.size;
    const pod = {
      address: `10.244.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`,
      card,
      cardPath: '/.well-known/agent-card.json',
      isHanging: false,
      requestCount: 0,
      ...overrides,
    };
    this.podByAddress.set(pod.address, pod);
    return pod;
  }

  stop(): void {
    for (const server of this.servers) server.close().closeAllConnections();
  }

  private handleRequest(request: IncomingMessage, response: ServerResponse): void {
    const pod = this.podByAddress.get(request.socket.localAddress?.replace('::ffff:', '') ?? '');
    if (!pod) return void response.destroy();
    pod.requestCount++;
    if (pod.isHanging) return;
    response.setHeader('content-type', 'application/json');
    if (request.method === 'POST') {
      json(request).then(
        (body) => {
          const { id } = body as { id: unknown };
          return response.end(JSON.stringify({ jsonrpc: '2.0', id, error: TASK_NOT_FOUND }));
        },
        () => response.destroy(),
      );
    } else if (request.url !== pod.cardPath) response.writeHead(404).end();
    else response.writeHead(pod.card ? 200 : 503).end(JSON.stringify(pod.card));
  }
}
