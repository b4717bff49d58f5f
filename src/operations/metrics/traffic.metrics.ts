import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import type { Metric } from 'prom-client';
import { AccessCounters } from '../../auth/access-counters.js';
import { DnsCounters } from '../../dns/dns-counters.js';
import { Metrics, toSamples } from './metrics.js';
import { RequestDurations } from './request-durations.js';

/** Initialised to 0, because Prometheus computes no increase for the first sample of a series. */
const INITIAL_DNS_COUNTS = { NOERROR: 0, NXDOMAIN: 0, SERVFAIL: 0, REFUSED: 0 };

/** The HTTP and DNS traffic of this replica, and its rejections. */
@Injectable()
export class TrafficMetrics {
  constructor(
    metrics: Metrics,
    { httpAdapter }: HttpAdapterHost,
    access: AccessCounters,
    dns: DnsCounters,
  ) {
    recordRequestDurations(metrics, httpAdapter.getInstance<FastifyInstance>());
    metrics.registerCounter(
      'rollcall_auth_failures_total',
      'Client secrets, tokens and certificates that were rejected.',
      ['kind'],
      () => toSamples('kind', access.failures),
    );
    metrics.registerCounter(
      'rollcall_http_rate_limited_total',
      'Requests that were answered with 429.',
      [],
      () => access.rateLimited,
    );
    metrics.registerCounter(
      'rollcall_dns_queries_total',
      'DNS queries that were answered.',
      ['transport', 'code'],
      () =>
        Object.entries(dns.queries).flatMap(([transport, byCode]) =>
          toSamples('code', { ...INITIAL_DNS_COUNTS, ...byCode }, { transport }),
        ),
    );
    metrics.registerCounter(
      'rollcall_dns_rate_limited_total',
      'UDP queries over the rate limit.',
      ['action'],
      () => toSamples('action', dns.rateLimited),
    );
  }
}

function recordRequestDurations({ registry }: Metrics, fastify: FastifyInstance): void {
  const durations = new RequestDurations();
  // The registry only calls `get`, although its parameter type requires a prom-client class.
  registry.registerMetric(durations as unknown as Metric);
  fastify.addHook('onResponse', ({ method, routeOptions }, reply, done) => {
    durations.observe(method, routeOptions.url, reply.statusCode, reply.elapsedTime);
    done();
  });
}
