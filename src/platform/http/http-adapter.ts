import type { Server } from 'node:https';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { MAX_CARD_BYTES } from '../../domain/cards/limits.js';
import { isInNetworks, parseAddress, type Network } from '../../common/networks.js';
import type { Settings } from '../config/settings.js';
import type { Logger } from '../telemetry/logger.js';
import { ProblemFilter, handleClientError } from './problem.filter.js';
import { ServerTls } from './tls.js';
import { UploadLimit } from './upload-limit.js';

/** A card of the maximum size, plus the registration options. */
const MAX_BODY_BYTES = MAX_CARD_BYTES + 64 * 1024;
/** A body of this size takes no more memory than its connection's own buffers. */
const MAX_UNTRACKED_BODY_BYTES = 32 * 1024;
const REQUEST_TIMEOUT_MS = 30_000;

export async function createHttpAdapter(
  { identity, memory, tracing }: Settings,
  logger: Logger,
): Promise<FastifyAdapter> {
  const tls = identity.tls && (await ServerTls.load(identity.tls));
  const adapter = new FastifyAdapter({
    ...(tls && { https: tls.options }),
    trustProxy: createProxyTrustCheck(identity.trustedProxies),
    skipMiddie: true,
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    // During shutdown, a received request is served, and its connection is then closed.
    return503OnClosing: false,
    clientErrorHandler: handleClientError,
    frameworkErrors: (error: Error, request: FastifyRequest, reply: FastifyReply) =>
      new ProblemFilter(logger).send(error, request, reply),
  });
  const fastify = adapter.getInstance();
  tls?.watchCertificates(fastify.server as Server, logger);

  // Routes parse the raw body: a card is stored verbatim, and curl sends JSON with a form content
  // type.
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) =>
    done(null, body),
  );

  const uploads = new UploadLimit(memory.uploadBytes);
  fastify.addHook('preParsing', ({ headers }, _reply, body, done) => {
    const isLarge =
      headers['transfer-encoding'] !== undefined ||
      Number(headers['content-length']) > MAX_UNTRACKED_BODY_BYTES;
    done(null, isLarge ? uploads.trackUpload(body) : body);
  });

  fastify.addHook('onResponse', (request, reply, done) => {
    logRequest(logger, request, reply);
    done();
  });
  if (tracing) {
    const { traceRequests } = await import('../telemetry/tracing.js');
    traceRequests(fastify, tracing, logger);
  }
  return adapter;
}

/**
 * Fastify reads X-Forwarded-For from right to left, and stops at the first address not in
 * `proxies`.
 */
function createProxyTrustCheck(proxies: Network[]): false | ((hop?: string) => boolean) {
  if (proxies.length === 0) return false;
  return (hop = '') => {
    const address = parseAddress(hop);
    return address !== undefined && isInNetworks(address, proxies);
  };
}

/**
 * Successful writes are in the change log. The route is logged because the URL may contain a
 * secret.
 */
function logRequest(logger: Logger, request: FastifyRequest, reply: FastifyReply): void {
  const level = reply.statusCode >= 400 ? 'info' : 'debug';
  if (!logger.isLevelEnabled(level)) return;
  logger[level](
    {
      method: request.method,
      route: request.routeOptions.url,
      status: reply.statusCode,
      ms: Math.round(reply.elapsedTime),
      ip: request.ip,
    },
    'request',
  );
}
