import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { findFreePort } from './ports.js';

/** A loopback TCP proxy that can drop its connections, or stall them to simulate packet loss. */
export class TcpProxy {
  private readonly sockets = new Set<Socket>();
  private state: 'open' | 'disconnected' | 'stalled' = 'open';
  private readonly server = createServer({ noDelay: true }, (client) => this.relay(client));

  private constructor(
    readonly port: number,
    private readonly targetPort: number,
  ) {}

  static async start(targetPort: number): Promise<TcpProxy> {
    const proxy = new TcpProxy(await findFreePort(), targetPort);
    await once(proxy.server.listen(proxy.port, '127.0.0.1'), 'listening');
    return proxy;
  }

  disconnect(): void {
    this.state = 'disconnected';
    for (const socket of this.sockets) socket.destroy();
  }

  stall(): void {
    this.state = 'stalled';
    for (const socket of this.sockets) socket.pause();
  }

  resume(): void {
    this.state = 'open';
    for (const socket of this.sockets) socket.resume();
  }

  close(): void {
    this.disconnect();
    this.server.close();
  }

  private relay(client: Socket): void {
    if (this.state === 'disconnected') {
      client.destroy();
      return;
    }
    const target = connect({ port: this.targetPort, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [client, target],
      [target, client],
    ] as const) {
      this.sockets.add(from);
      from.on('data', (bytes) => to.write(bytes)).on('error', () => undefined);
      from.on('close', () => {
        this.sockets.delete(from);
        to.destroySoon();
      });
      if (this.state === 'stalled') from.pause();
    }
  }
}
