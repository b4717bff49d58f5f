import {
  defaultTextMapGetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  type Span,
  type Tracer,
} from '@opentelemetry/api';
import { setGlobalErrorHandler, W3CTraceContextPropagator } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import {
  defaultResource,
  detectResources,
  resourceAttributesEnvDetector,
  resourceFromAttributes,
  serviceNameEnvDetector,
} from '@opentelemetry/resources';
import {
  BatchSpanProcessor,
  ParentBasedSampler,
  TraceIdRatioBasedSampler,
  TracerProvider,
  type Sampler,
} from '@opentelemetry/sdk-trace';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import pTimeout from 'p-timeout';
import { VERSION } from '../../common/package.js';
import { getErrorMessage } from '../../common/problem.js';
import type { Sampling, TracingSettings } from '../config/tracing-settings.js';
import type { Logger } from './logger.js';

/** The maximum time that shutdown waits for the collector. */
const FLUSH_TIMEOUT_MS = 2000;
/** Health checks and scrapers poll these routes. */
const UNTRACED_ROUTES = new Set<string | undefined>(['/healthz', '/readyz', '/metrics']);

const propagator = new W3CTraceContextPropagator();

/** Exports a span for each request. Import this only when needed: it loads OpenTelemetry's SDK. */
export function traceRequests(
  fastify: FastifyInstance,
  { sampling, batching }: TracingSettings,
  logger: Logger,
): void {
  const logExportError = (error: unknown): void =>
    logger.warn({ cause: getErrorMessage(error) }, 'Traces could not be exported');
  setGlobalErrorHandler(logExportError);
  const provider = new TracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'rollcall', 'service.version': VERSION }))
      .merge(
        detectResources({ detectors: [resourceAttributesEnvDetector, serviceNameEnvDetector] }),
      ),
    sampler: toSampler(sampling),
    spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter(), ...batching })],
  });
  const tracer = provider.getTracer('rollcall', VERSION);

  fastify.addHook('onRequest', (request, reply, done) => {
    if (!UNTRACED_ROUTES.has(request.routeOptions.url)) {
      const span = startSpan(tracer, request);
      // Unlike the onResponse hook, `close` also fires when the client disconnects.
      if (span.isRecording()) reply.raw.once('close', () => endSpan(span, reply));
    }
    done();
  });
  fastify.addHook('onClose', () =>
    pTimeout(provider.shutdown().catch(logExportError), {
      milliseconds: FLUSH_TIMEOUT_MS,
      message: false,
    }),
  );
}

function toSampler({ ratio, isParentBased }: Sampling): Sampler {
  const root = new TraceIdRatioBasedSampler(ratio);
  return isParentBased ? new ParentBasedSampler({ root }) : root;
}

/** Like the log, a span records the route and not the URL, which may contain a secret. */
function startSpan(tracer: Tracer, request: FastifyRequest): Span {
  const { method, headers } = request;
  const route = request.routeOptions.url;
  const attributes = {
    'http.request.method': method,
    'http.route': route,
    'url.scheme': request.protocol,
    'client.address': request.ip,
  };
  return tracer.startSpan(
    route ? `${method} ${route}` : method,
    { kind: SpanKind.SERVER, attributes },
    propagator.extract(ROOT_CONTEXT, headers, defaultTextMapGetter),
  );
}

function endSpan(span: Span, { raw }: FastifyReply): void {
  if (raw.headersSent) span.setAttribute('http.response.status_code', raw.statusCode);
  if (raw.statusCode >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
  span.end();
}
