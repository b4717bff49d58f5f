import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { isSmallInput } from '../common/offload.js';
import type { GuardedRequest } from './caller.js';
import { READ } from './scopes.js';
import { SharedQuota } from './shared-quota.js';

/**
 * With the admin reserve, these stay below the queue limits of `SearchIndex` and the worker thread.
 */
const MAX_SEARCHES = 900;
const MAX_WORKER_TASKS = 230;
/** Each may buffer a card of the maximum size. */
const MAX_CARD_DOWNLOADS = 200;
/** The length of the body prefix that is read to distinguish JSON from YAML. */
const BODY_PREFIX_BYTES = 256;

/** Keeps one owner's requests from filling the search queue, the worker thread's queue or memory. */
@Injectable()
export class RequestQuotas implements OnModuleInit {
  readonly workerTasks = new SharedQuota({
    resource: 'large or YAML documents in progress',
    maxCount: MAX_WORKER_TASKS,
  });
  readonly cardDownloads = new SharedQuota({
    resource: 'card downloads in progress',
    maxCount: MAX_CARD_DOWNLOADS,
  });
  private readonly searches = new SharedQuota({
    resource: 'searches in progress',
    maxCount: MAX_SEARCHES,
  });
  private readonly slotsByRequest = new WeakMap<FastifyRequest, (() => void)[]>();

  constructor(private readonly host: HttpAdapterHost) {}

  onModuleInit(): void {
    // Not on the socket's "close" event: a task stays queued after its client disconnects.
    const fastify = this.host.httpAdapter.getInstance<FastifyInstance>();
    fastify.addHook('onSend', (request, _reply, _payload, done) => {
      this.slotsByRequest.get(request)?.forEach((releaseSlot) => releaseSlot());
      done();
    });
  }

  /** Acquires a slot for each queue that `request` will wait in, until its response is sent. */
  acquireSlots(request: GuardedRequest): void {
    if (isSearch(request)) this.acquireSlot(this.searches, request);
    if (hasOffloadedBody(request)) this.acquireSlot(this.workerTasks, request);
  }

  private acquireSlot(quota: SharedQuota, request: GuardedRequest): void {
    this.slotsByRequest.getOrInsert(request, []).push(quota.acquire(request.caller));
  }
}

/** The read routes that take a POST are those of ARD, MCP and A2A, and each can search. */
function isSearch(request: FastifyRequest): boolean {
  const hasQueryText = (request.query as { q?: unknown }).q !== undefined;
  return (
    (request.method === 'POST' || hasQueryText) && request.routeOptions.config.permission === READ
  );
}

function hasOffloadedBody({ body, headers }: FastifyRequest): boolean {
  if (!Buffer.isBuffer(body) || body.length === 0) return false;
  const isJson =
    /^\s*[{[]/.test(body.toString('utf8', 0, BODY_PREFIX_BYTES)) &&
    !/ya?ml/i.test(headers['content-type'] ?? '');
  return !isJson || !isSmallInput(body);
}
