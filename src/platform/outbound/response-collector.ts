import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { OutboundError } from './outbound-error.js';
import { isBodyIgnored } from './redirects.js';
import type { Exchange, ParsedRequest, ResponseHead, TransportResponse } from './transport.js';

const EMPTY_BODY = Buffer.alloc(0);

/**
 * Buffers one response from undici. undici's `request` would allocate a stream and an AbortSignal
 * for each response, which is a large part of the cost of a probe.
 */
export class ResponseCollector implements Exchange, Dispatcher.DispatchHandler {
  private readonly deferred = Promise.withResolvers<TransportResponse>();
  readonly response: Promise<TransportResponse> = this.deferred.promise;
  private controller?: Dispatcher.DispatchController;
  private isFinished = false;
  private head!: ResponseHead;
  private readonly chunks: Buffer[] = [];
  private receivedBytes = 0;

  constructor(private readonly request: ParsedRequest) {}

  abort(): void {
    if (!this.isFinished)
      this.controller?.abort(new Error('The request was aborted before the response was complete'));
    this.isFinished = true;
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.isFinished)
      controller.abort(new Error('The request was aborted before the connection was established'));
  }

  onResponseStart(_: unknown, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.head = { status, headers };
    if (isBodyIgnored(this.request, this.head))
      this.deferred.resolve({ body: EMPTY_BODY, ...this.head });
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    const { maxBytes } = this.request;
    this.receivedBytes += chunk.length;
    if (this.receivedBytes <= maxBytes) this.chunks.push(chunk);
    else
      this.deferred.reject(
        new OutboundError('reply_too_large', `it is larger than ${maxBytes} bytes`),
      );
  }

  onResponseEnd(): void {
    this.isFinished = true;
    this.deferred.resolve({ body: Buffer.concat(this.chunks), ...this.head });
  }

  onResponseError(_: unknown, error: Error): void {
    this.isFinished = true;
    this.deferred.reject(error);
  }
}
