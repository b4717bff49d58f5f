import { z } from 'zod';
import { OperatorError } from '../../common/operator-error.js';
import { createIntegerSchema } from './setting-types.js';

const OTLP_PROTOCOL = 'http/protobuf';
const SAMPLER_PATTERN = /^(parentbased_)?(always_on|always_off|traceidratio)$/;
const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_QUEUED_SPANS = 1_000_000;

/** The OpenTelemetry SDK itself reads the variables for headers, timeouts and the service name. */
export const tracingEnvironment = z.object({
  OTEL_EXPORTER_OTLP_ENDPOINT: z.string().optional(),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: z.string().optional(),
  OTEL_EXPORTER_OTLP_PROTOCOL: z.string().optional(),
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: z.string().optional(),
  OTEL_TRACES_EXPORTER: z.string().optional(),
  OTEL_SDK_DISABLED: z.string().optional(),
  // A cluster may set these for all programs, so they are validated only if traces are exported.
  OTEL_TRACES_SAMPLER: z.string().toLowerCase().default('parentbased_always_on'),
  OTEL_TRACES_SAMPLER_ARG: z.string().default('1'),
  OTEL_BSP_SCHEDULE_DELAY: z.string().optional(),
  OTEL_BSP_EXPORT_TIMEOUT: z.string().optional(),
  OTEL_BSP_MAX_QUEUE_SIZE: z.string().optional(),
  OTEL_BSP_MAX_EXPORT_BATCH_SIZE: z.string().optional(),
});

type TracingEnvironment = z.output<typeof tracingEnvironment>;

export interface Sampling {
  /** The fraction of requests that are sampled, from 0 to 1. */
  ratio: number;
  /** True if the sampled flag of a `traceparent` header overrides `ratio`. */
  isParentBased: boolean;
}

export interface TracingSettings {
  sampling: Sampling;
  batching: Partial<
    Record<
      'scheduledDelayMillis' | 'exportTimeoutMillis' | 'maxQueueSize' | 'maxExportBatchSize',
      number
    >
  >;
}

/** Undefined unless traces are exported. */
export function toTracingSettings(env: TracingEnvironment): TracingSettings | undefined {
  if (!isTraceExportEnabled(env)) return undefined;
  return { sampling: toSampling(env), batching: toBatching(env) };
}

function toBatching(env: TracingEnvironment): TracingSettings['batching'] {
  const parseInteger = (
    name: keyof TracingEnvironment,
    min: number,
    max: number,
  ): number | undefined => {
    const { data, error } = createIntegerSchema(min, max).optional().safeParse(env[name]);
    if (error) throw new OperatorError(`${name} must be an integer from ${min} to ${max}.`);
    return data;
  };
  const exportTimeoutMs = parseInteger('OTEL_BSP_EXPORT_TIMEOUT', 0, MAX_TIMER_MS);
  return {
    scheduledDelayMillis: parseInteger('OTEL_BSP_SCHEDULE_DELAY', 0, MAX_TIMER_MS),
    // In OpenTelemetry's configuration, a timeout of 0 means no limit.
    exportTimeoutMillis: exportTimeoutMs === 0 ? MAX_TIMER_MS : exportTimeoutMs,
    maxQueueSize: parseInteger('OTEL_BSP_MAX_QUEUE_SIZE', 1, MAX_QUEUED_SPANS),
    maxExportBatchSize: parseInteger('OTEL_BSP_MAX_EXPORT_BATCH_SIZE', 1, MAX_QUEUED_SPANS),
  };
}

/** Throws on an invalid endpoint or protocol, for which the SDK would silently drop spans. */
function isTraceExportEnabled(env: TracingEnvironment): boolean {
  const getEffectiveSetting = <Part extends 'ENDPOINT' | 'PROTOCOL'>(
    part: Part,
  ): [string, string?] => {
    const tracesName = `OTEL_EXPORTER_OTLP_TRACES_${part}` as const;
    const name = env[tracesName] ? tracesName : (`OTEL_EXPORTER_OTLP_${part}` as const);
    return [name, env[name]];
  };
  const [endpointName, endpoint] = getEffectiveSetting('ENDPOINT');
  const [protocolName, protocol = OTLP_PROTOCOL] = getEffectiveSetting('PROTOCOL');
  const isDisabled =
    env.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || env.OTEL_TRACES_EXPORTER === 'none';
  if (!endpoint || isDisabled) return false;

  if (!z.url({ protocol: /^https?$/ }).safeParse(endpoint).success)
    throw new OperatorError(`${endpointName} must be an http or https URL.`);
  if (protocol !== OTLP_PROTOCOL)
    throw new OperatorError(`${protocolName} must be ${OTLP_PROTOCOL}, usually on port 4318.`);
  return true;
}

function toSampling(env: TracingEnvironment): Sampling {
  const [, parentBasedPrefix, kind] = SAMPLER_PATTERN.exec(env.OTEL_TRACES_SAMPLER) ?? [];
  if (!kind) {
    throw new OperatorError(
      'OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_ before it.',
    );
  }
  const isParentBased = parentBasedPrefix !== undefined;
  if (kind !== 'traceidratio') return { isParentBased, ratio: kind === 'always_on' ? 1 : 0 };

  const ratio = Number(env.OTEL_TRACES_SAMPLER_ARG);
  if (ratio >= 0 && ratio <= 1) return { isParentBased, ratio };
  throw new OperatorError('OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1.');
}
