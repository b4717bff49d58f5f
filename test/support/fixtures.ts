import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Rollcall } from './rollcall.js';

/** Starts one server for the tests of a file or a `describe` block. */
export function useRollcall(env = {}) {
  const rollcall = new Rollcall();
  beforeAll(() => rollcall.start(env));
  afterAll(() => rollcall.stop());
  return rollcall;
}

export interface MockRequest {
  method: string;
  path: string;
  headers: IncomingMessage['headers'];
  body: string;
}

/** Returns a JSON body to send with 200, or writes to `response`. With neither, the request hangs. */
export type MockHandler = (request: MockRequest, response: ServerResponse) => unknown;

/** Returns a function that starts loopback HTTP servers, which close after each test. */
export function useMocks() {
  const cleanups: (() => Promise<void>)[] = [];
  afterEach(() => Promise.all(cleanups.splice(0).map((close) => close())));

  return async (handler: MockHandler, { host = '127.0.0.1', port = 0 } = {}) => {
    const requests: MockRequest[] = [];
    const server = createServer((incoming, response) => {
      const handleRequest = async (body: string) => {
        const request = {
          method: incoming.method ?? '',
          path: incoming.url ?? '',
          headers: incoming.headers,
          body,
        };
        requests.push(request);
        const result = await handler(request, response);
        if (result !== undefined && !response.headersSent && !response.destroyed) {
          response.setHeader('content-type', 'application/json').end(JSON.stringify(result));
        }
      };
      text(incoming).then(handleRequest, () => response.destroy());
    });
    await once(server.listen(port, host), 'listening');
    const close = async () => {
      if (!server.listening) return;
      server.close().closeAllConnections();
      await once(server, 'close');
    };
    cleanups.push(close);
    const boundPort = (server.address() as AddressInfo).port;
    return { url: `http://${host}:${boundPort}`, port: boundPort, requests, close };
  };
}

/** Builds the JSON-RPC response of an A2A agent to a request for an unknown task. */
export function buildTaskNotFoundResponse({ body }: MockRequest) {
  return {
    jsonrpc: '2.0',
    id: body ? JSON.parse(body).id : null,
    error: { code: -32001, message: 'Task not found' },
  };
}
