import { once } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import { connect } from 'node:http2';
import type { Socket } from 'node:net';
import { getErrorCode } from '../../common/problem.js';
import { readBounded } from '../../common/streams.js';
import { OutboundError } from './outbound-error.js';
import { isBodyIgnored } from './redirects.js';
import type { Exchange, ParsedRequest, TransportResponse } from './transport.js';

/** The header of a SETTINGS or GOAWAY frame: a length, the type, no flags and stream 0. */
// oxlint-disable-next-line no-control-regex
const CONNECTION_FRAME_HEADER = /^\0\0.[\x04\x07]\0{5}/s;

/** True if `error`, from an HTTP/1.1 request, shows that the server speaks only HTTP/2. */
export function isHttp2OnlyError(error: unknown): boolean {
  if (getErrorCode(error) === 'ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL') return true;
  // undici's `HTTPParserError` has the bytes that it could not parse.
  const { data } = error as { data?: unknown };
  return typeof data === 'string' && CONNECTION_FRAME_HEADER.test(data);
}

/** Sends `request` on `connection`, which is not reused. */
export function startHttp2Exchange(connection: Promise<Socket>, request: ParsedRequest): Exchange {
  const controller = new AbortController();
  return {
    response: connection.then((socket) => sendRequest(socket, request, controller.signal)),
    abort: () => controller.abort(),
  };
}

async function sendRequest(
  socket: Socket,
  request: ParsedRequest,
  signal: AbortSignal,
): Promise<TransportResponse> {
  if (signal.aborted) socket.destroy();
  signal.throwIfAborted();
  const { url, body, maxBytes } = request;
  const session = connect(url.origin, { createConnection: () => socket });
  // The stream reports the same error.
  session.on('error', () => undefined);
  signal.addEventListener('abort', () => session.destroy());

  const stream = session
    .request({
      ':method': body === undefined ? 'GET' : 'POST',
      ':path': url.pathname + url.search,
      ...request.headers,
    })
    .on('error', () => undefined);
  if (body !== undefined) stream.end(body);
  const headers: IncomingHttpHeaders = {};
  const mergeHeaders = (received: object): object => Object.assign(headers, received);
  stream.on('response', mergeHeaders).on('trailers', mergeHeaders);
  await Promise.race([once(stream, 'response'), once(stream, 'close')]);
  if (!(':status' in headers))
    throw new OutboundError('connection_closed', 'the stream closed without a response');

  const head = { status: Number(headers[':status']), headers };
  const isIgnored = isBodyIgnored(request, head);
  return { ...head, body: isIgnored ? Buffer.alloc(0) : await readBounded(stream, maxBytes) };
}
