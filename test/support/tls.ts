import { once } from 'node:events';
import { createSecureServer, type Http2ServerResponse } from 'node:http2';
import { request, type RequestOptions } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { TlsOptions, TLSSocket } from 'node:tls';

/** Sends one HTTPS request, on a new connection unless `options.agent` is set. */
export async function sendTlsRequest(url: string, options: RequestOptions, body?: string) {
  const outgoing = request(url, { agent: false, ...options }).end(body);
  const [response] = await once(outgoing, 'response');
  const socket = response.socket as TLSSocket;
  const connection = {
    protocol: socket.getProtocol(),
    server: socket.getPeerCertificate().subject?.CN,
    isResumed: socket.isSessionReused(),
    isReused: outgoing.reusedSocket,
  };
  const responseText = await text(response);
  const isJson = response.headers['content-type']?.includes('json');
  return { status: response.statusCode, body: isJson && JSON.parse(responseText), ...connection };
}

export interface TlsMockRequest {
  path: string;
  headers: Record<string, unknown>;
  /** The common name of the client's certificate. */
  client?: unknown;
}

/** Returns a function that starts loopback servers for HTTP/1.1 and 2 over TLS, which close after each test. */
export function useTlsMocks() {
  const cleanups: (() => void)[] = [];
  afterEach(() => cleanups.splice(0).forEach((close) => close()));

  return async (
    options: TlsOptions,
    handleRequest = (_: TlsMockRequest, response: Http2ServerResponse): unknown =>
      response.end('{}'),
  ) => {
    const requests: TlsMockRequest[] = [];
    const server = createSecureServer(
      { allowHTTP1: true, requestCert: true, rejectUnauthorized: false, ...options },
      ({ url: path, headers, socket }, response) => {
        const client = (socket as TLSSocket).getPeerCertificate().subject?.CN;
        requests.push({ path, headers, client });
        handleRequest({ path, headers, client }, response);
      },
    );
    server.on('connection', (socket: Socket) => cleanups.push(() => socket.destroy()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanups.push(() => server.close());
    return { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
  };
}
