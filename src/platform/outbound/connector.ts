import { once } from 'node:events';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import type { TlsMaterial } from '../../common/tls-material.js';
import { getHostAndPort } from '../../domain/cards/urls.js';
import type { ProxySettings } from '../config/proxy-settings.js';
import type { EgressGuard } from './egress-guard.js';
import { OutboundError } from './outbound-error.js';
import { canTunnelTo, getProxyUrl } from './proxy-rule.js';
import { openTunnel } from './proxy-tunnel.js';
import type { TlsSessionCache } from './tls-session-cache.js';

const CONNECT_TIMEOUT_MS = 5000;
const TCP_KEEP_ALIVE_DELAY_MS = 60_000;
/**
 * `*` sends a key share, and `?` skips a group that OpenSSL lacks. Node's default sends a P-384
 * share, which is half the CPU time of a request. A server that needs another of these groups asks
 * for its share in one more round trip.
 */
const KEY_EXCHANGE_GROUPS = [
  '*X25519MLKEM768',
  '*X25519',
  'P-256',
  'P-384',
  'P-521',
  'X448',
  'SecP256r1MLKEM768',
  'SecP384r1MLKEM1024',
]
  .map((group) => `?${group}`)
  .join(':');

type ApplicationProtocol = 'http/1.1' | 'h2';

export interface Route {
  guard: EgressGuard;
  proxy?: ProxySettings;
}

/** Opens connections with one set of TLS material, directly or through a proxy. */
export class Connector {
  /** Created once, because Node would otherwise create one for each connection. */
  private secureContext?: SecureContext;

  /** `id` separates the sessions of this connector's `material` from others in `sessions`. */
  constructor(
    private readonly route: Route,
    private readonly id: string,
    private readonly material: TlsMaterial,
    private readonly sessions?: TlsSessionCache,
  ) {}

  async connect(url: URL, protocol: ApplicationProtocol): Promise<Socket> {
    const { host, port } = getHostAndPort(url);
    const proxyUrl = getProxyUrl(this.route.proxy, url);
    const tunnel = proxyUrl && (await this.openTunnelIfRoutable(proxyUrl, url, port));
    const options = { host, port, lookup: this.route.guard.lookup, autoSelectFamily: true };
    if (url.protocol === 'http:') return tunnel ?? waitUntilOpen(connectTcp(options), 'connect');

    this.secureContext ??= createSecureContext({
      ...this.material,
      ecdhCurve: KEY_EXCHANGE_GROUPS,
    });
    const sessionKey = `${this.id} ${url.host} ${protocol}`;
    const cached = this.sessions?.get(sessionKey);
    const socket = connectTls({
      ...options,
      socket: tunnel,
      servername: isIP(host) ? undefined : host,
      secureContext: this.secureContext,
      session: cached?.session,
      ALPNProtocols: [protocol],
    });
    this.sessions?.collect(sessionKey, socket, cached);
    return waitUntilOpen(socket, 'secureConnect');
  }

  /** Returns undefined if the connection must be direct. */
  private async openTunnelIfRoutable(
    proxyUrl: URL,
    url: URL,
    port: number,
  ): Promise<Socket | undefined> {
    const host = await this.route.guard.resolveTunnelHost(url);
    return canTunnelTo(proxyUrl, host)
      ? openTunnel(proxyUrl, host, port, CONNECT_TIMEOUT_MS)
      : undefined;
  }
}

async function waitUntilOpen(socket: Socket, event: 'connect' | 'secureConnect'): Promise<Socket> {
  // An error must not be unhandled before the caller has added its listener.
  socket.on('error', () => undefined);
  socket.setNoDelay(true).setKeepAlive(true, TCP_KEEP_ALIVE_DELAY_MS);
  const timer = setTimeout(
    () =>
      socket.destroy(new OutboundError('timeout', `no connection within ${CONNECT_TIMEOUT_MS} ms`)),
    CONNECT_TIMEOUT_MS,
  );
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket;
}
