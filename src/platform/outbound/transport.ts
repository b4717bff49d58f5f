import type { IncomingHttpHeaders } from 'node:http';
import type { TlsMaterial } from '../../common/tls-material.js';
import type { OutboundFailure } from './outbound-error.js';

/** One HTTP request, with its credential resolved. It can be sent to another thread. */
export interface TransportRequest {
  url: string;
  headers: Record<string, string>;
  /** If set, the method is POST. */
  body?: string | Uint8Array;
  tls?: TlsMaterial;
  timeoutMs: number;
  /** The part of `timeoutMs` that earlier requests in a redirect chain have used. */
  elapsedMs: number;
  /** The maximum body size, both encoded and decoded. With 0, the body is not read. */
  maxBytes: number;
  /** If true, the body of a redirect is not read. */
  followRedirects?: boolean;
  /** If true, HTTP/2 is used with prior knowledge. */
  isHttp2: boolean;
}

export interface ParsedRequest extends Omit<TransportRequest, 'url'> {
  url: URL;
  /** A `performance.now()` timestamp. */
  deadline: number;
}

export interface ResponseHead {
  status: number;
  headers: IncomingHttpHeaders;
}

export interface TransportResponse<Body = Buffer> extends ResponseHead {
  body: Body;
}

/** A failure is a value, since an error loses its class and own members between threads. */
export type TransportResult<Body = Buffer> = { durationMs: number } & (
  { response: TransportResponse<Body> } | { failure: OutboundFailure; message: string }
);

/** Sends single requests under the egress policy. It follows no redirect. */
export interface Transport {
  send(request: TransportRequest): Promise<TransportResult>;
}

/** A request in progress. */
export interface Exchange {
  response: Promise<TransportResponse>;
  /** Closes the connection, unless the response is complete and the connection is reusable. */
  abort(): void;
}
