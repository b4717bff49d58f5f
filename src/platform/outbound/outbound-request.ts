import type { IncomingHttpHeaders } from 'node:http';
import type { Credential, Principal } from './credential.js';

/** Selects the credential of a request. If all members are absent, no credential is sent. */
export interface CredentialOptions {
  /**
   * The principal that supplied the URL, whose stored credential for its origin is used. Any other
   * value would let one owner direct requests that carry another owner's credential.
   */
  onBehalfOf?: Principal;
  /** The namespace that the request is for. If absent, only credentials without one apply. */
  namespace?: string;
  /** Overrides the stored credential. It is also sent only to its own `origin`. */
  credential?: Credential;
}

export interface OutboundRequest extends CredentialOptions {
  url: URL;
  /** If set, the method is POST. */
  body?: string | Buffer;
  headers?: Record<string, string>;
  /** The total timeout, including redirects. */
  timeoutMs: number;
  /** The maximum size of the decoded body. With 0, only the status and the headers are read. */
  maxBytes: number;
  followRedirects?: boolean;
  /** True for an idempotent request that recurs, such as a probe. The probe thread sends it. */
  isPolling?: boolean;
  /** Receives the duration of each request that is sent, without the time between threads. */
  onDuration?: (durationMs: number) => void;
}

export interface OutboundResponse {
  /** The final URL, after redirects. */
  url: URL;
  status: number;
  /** Over HTTP/2, includes the trailers. */
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export type SendRequest = (request: OutboundRequest) => Promise<OutboundResponse>;
