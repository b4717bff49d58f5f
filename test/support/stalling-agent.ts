import { once } from 'node:events';
import { createSecureServer, type SecureServerOptions } from 'node:http2';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { buildMessageResponse } from './driver-session.js';

/**
 * Returns a function that starts a TLS agent on loopback, behind a relay that can stop forwarding
 * on its open connections, as a NAT does when it drops a mapping. New connections still work.
 */
export function useStallingAgents() {
  const cleanups: (() => void)[] = [];
  afterEach(() => cleanups.splice(0).forEach((close) => close()));

  async function listenOnLoopback(server: Server): Promise<number> {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanups.push(() => server.close());
    return (server.address() as AddressInfo).port;
  }

  return async (options: SecureServerOptions) => {
    const agentPort = await listenOnLoopback(
      createSecureServer(options, (request, response) => {
        response.setHeader('content-type', 'application/json');
        text(request).then(
          (body) => response.end(JSON.stringify(buildMessageResponse({ body }))),
          () => response.destroy(),
        );
      }),
    );
    const sockets: Socket[] = [];
    const relayPort = await listenOnLoopback(
      createServer((client) => {
        const agent = connect(agentPort, '127.0.0.1');
        client.pipe(agent).pipe(client);
        for (const socket of [client, agent]) {
          sockets.push(socket.on('error', () => undefined));
          cleanups.push(() => socket.destroy());
        }
      }),
    );
    return {
      url: `https://127.0.0.1:${relayPort}/`,
      stallConnections: () => sockets.forEach((socket) => socket.unpipe()),
    };
  };
}
