import { Settings } from '../../../src/platform/config/settings.js';

const COLLECTOR_ENV = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector.example.com:4318' };

test('watched capability names are normalized to keys and deduplicated', () => {
  const { metrics } = new Settings({
    ROLLCALL_METRICS_CAPABILITIES: 'Code Review, code_review,\r\n Análisis,',
  });
  expect(metrics.watchedCapabilities).toEqual(['code-review', 'analisis']);
});

test.each([
  [{}, false],
  [{ OTEL_TRACES_SAMPLER: 'xray' }, false],
  [COLLECTOR_ENV, true],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'https://collector.example.com/v1/traces' }, true],
  [{ ...COLLECTOR_ENV, OTEL_SDK_DISABLED: 'TRUE' }, false],
  [{ ...COLLECTOR_ENV, OTEL_TRACES_EXPORTER: 'none', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, false],
])('with %j, exporting traces is %s', (env, expected) => {
  expect(new Settings(env).tracing !== undefined).toBe(expected);
});

test.each([
  [undefined, undefined, 1, true],
  ['always_off', undefined, 0, false],
  ['ALWAYS_ON', '0.5', 1, false],
  ['traceidratio', undefined, 1, false],
  ['parentbased_traceidratio', '0.01', 0.01, true],
])(
  'the sampler %s with the argument %s has the ratio %s',
  (name, argument, ratio, isParentBased) => {
    const env = { ...COLLECTOR_ENV, OTEL_TRACES_SAMPLER: name, OTEL_TRACES_SAMPLER_ARG: argument };
    expect(new Settings(env).tracing?.sampling).toEqual({ ratio, isParentBased });
  },
);

test.each([
  [{ ...COLLECTOR_ENV, OTEL_TRACES_SAMPLER: 'xray' }, 'OTEL_TRACES_SAMPLER must be always_on'],
  [
    { ...COLLECTOR_ENV, OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '1%' },
    'ARG must be a number from 0 to 1',
  ],
  [
    { OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' },
    'OTEL_EXPORTER_OTLP_ENDPOINT must be an http',
  ],
  [{ ...COLLECTOR_ENV, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'PROTOCOL must be http/protobuf'],
  [{ ROLLCALL_METRICS_ALLOW: 'prometheus' }, 'ROLLCALL_METRICS_ALLOW has "prometheus"'],
  [{ ROLLCALL_SHUTDOWN_DELAY: '5s' }, 'ROLLCALL_SHUTDOWN_DELAY must be a number'],
])('%j fails validation', (env, message) => {
  expect(() => new Settings(env)).toThrow(message);
});

test('the number of watched capabilities is bounded', () => {
  const names = Array.from({ length: 201 }, (_, index) => `c${index}`).join();
  expect(() => new Settings({ ROLLCALL_METRICS_CAPABILITIES: names })).toThrow(
    'must list at most 200',
  );
});

test.each([
  [{}, 0],
  [{ ROLLCALL_TRUSTED_PROXIES: '192.0.2.1' }, 5],
  [{ ROLLCALL_TRUSTED_PROXIES: '192.0.2.1', ROLLCALL_SHUTDOWN_DELAY: '0' }, 0],
])('with %j, the shutdown delay is %d seconds', (env, seconds) => {
  expect(new Settings(env).shutdownDelaySeconds).toBe(seconds);
});
