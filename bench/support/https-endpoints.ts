import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { KeyPair } from '../../test/support/certificates.js';
import { respondTaskNotFound } from './endpoints.js';

const KEEP_ALIVE_MS = 5000;
export const CONSUL_CHECK_PATH = 'health';

/** HTTPS servers at `localhost`, each on its own port, which respond until the process ends. */
export class HttpsEndpoints {
  readonly counts = { consulChecks: 0, probes: 0, resumedProbes: 0 };
  readonly urls: string[] = [];
  private readonly servers: Server[] = [];
  /** Constant, so that `setGroups` invalidates no session. */
  private readonly ticketKeys = randomBytes(48);

  private constructor(private readonly keyPair: KeyPair) {}

  static async start(count: number, keyPair: KeyPair): Promise<HttpsEndpoints> {
    const endpoints = new HttpsEndpoints(keyPair);
    const { counts, urls, servers, ticketKeys } = endpoints;
    while (urls.length < count) {
      const options = { ...keyPair, ticketKeys, keepAliveTimeout: KEEP_ALIVE_MS };
      const server = createServer(options, (request, response) => {
        if (request.method === 'POST') {
          counts.probes++;
          if ((request.socket as TLSSocket).isSessionReused()) counts.resumedProbes++;
          respondTaskNotFound(request, response);
        } else if (request.url === `/${CONSUL_CHECK_PATH}`) {
          counts.consulChecks++;
          response.end('ok');
        } else response.writeHead(404).end();
      });
      await once(server.listen(0, '127.0.0.1').unref(), 'listening');
      servers.push(server);
      urls.push(`https://localhost:${(server.address() as AddressInfo).port}/`);
    }
    return endpoints;
  }

  /** Sets the key exchange groups that the servers prefer. */
  setGroups(ecdhCurve: string): void {
    const { keyPair, ticketKeys } = this;
    for (const server of this.servers)
      server.setSecureContext({ ...keyPair, ticketKeys, ecdhCurve });
  }
}
