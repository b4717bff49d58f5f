import { once } from 'node:events';
import { request as requestHttp, type IncomingMessage } from 'node:http';
import { request as requestHttps } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { withBrackets } from '../../common/networks.js';
import { getHostAndPort } from '../../domain/cards/urls.js';
import { OutboundError } from './outbound-error.js';

/**
 * Opens a CONNECT tunnel to `host`. The operator chose `proxyUrl`, so the egress rule does not apply
 * to it. Every failure is a `network_error`, since it is no response from `host`.
 */
export async function openTunnel(
  proxyUrl: URL,
  host: string,
  port: number,
  timeoutMs: number,
): Promise<Socket> {
  const authority = `${withBrackets(host)}:${port}`;
  const proxy = getHostAndPort(proxyUrl);
  const request = (proxyUrl.protocol === 'https:' ? requestHttps : requestHttp)({
    ...proxy,
    // The default is the Host header.
    servername: isIP(proxy.host) ? '' : proxy.host,
    agent: false,
    method: 'CONNECT',
    path: authority,
    headers: { host: authority, ...buildAuthorization(proxyUrl) },
  });
  const timer = setTimeout(
    () => request.destroy(new Error(`no response within ${timeoutMs} ms`)),
    timeoutMs,
  );
  try {
    const [{ statusCode = 0 }, socket, head] = (await once(request.end(), 'connect')) as [
      IncomingMessage,
      Socket,
      Buffer,
    ];
    socket.on('error', () => undefined);
    if (statusCode < 200 || statusCode > 299) {
      socket.destroy();
      throw new Error(`HTTP ${statusCode}`);
    }
    socket.unshift(head);
    return socket;
  } catch (error) {
    const { message } = OutboundError.from(error);
    throw new OutboundError(
      'network_error',
      `the proxy ${proxyUrl.host} opened no tunnel to ${authority}: ${message}`,
    );
  } finally {
    clearTimeout(timer);
  }
}

function buildAuthorization({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const credentials = Buffer.from(unescape(`${username}:${password}`));
  return { 'proxy-authorization': `Basic ${credentials.toString('base64')}` };
}
