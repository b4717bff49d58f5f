import { Settings } from '../../../src/platform/config/settings.js';

const COLLECTOR_ENV = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector.example.com:4318' };
const BATCHING_VARIABLES = [
  'SCHEDULE_DELAY',
  'EXPORT_TIMEOUT',
  'MAX_QUEUE_SIZE',
  'MAX_EXPORT_BATCH_SIZE',
].map((suffix) => `OTEL_BSP_${suffix}`);

test.each(BATCHING_VARIABLES)('%s is not validated while tracing is off', (name) => {
  for (const value of ['0', '-1', '5s'])
    expect(new Settings({ [name]: value }).tracing).toBeUndefined();
});

test.each(BATCHING_VARIABLES)('an invalid %s is named while tracing is on', (name) => {
  expect(() => new Settings({ ...COLLECTOR_ENV, [name]: '5s' })).toThrow(
    `${name} must be an integer`,
  );
});

test('OTEL_BSP_EXPORT_TIMEOUT=0 means no timeout', () => {
  const { tracing } = new Settings({ ...COLLECTOR_ENV, OTEL_BSP_EXPORT_TIMEOUT: '0' });
  expect(tracing?.batching.exportTimeoutMillis).toBe(2 ** 31 - 1);
});

test.each([
  ['/', '/v1/embeddings'],
  ['/openai/deployments/small/', '/openai/deployments/small/embeddings'],
  ['/v1/embeddings', '/v1/embeddings'],
])('ROLLCALL_EMBEDDINGS with the path %s keeps its query', (path, expectedPath) => {
  const buildUrl = (pathname: string) => `https://models.example.com${pathname}?api-version=1`;
  const { embeddings } = new Settings({ ROLLCALL_EMBEDDINGS: buildUrl(path) }).search;
  expect(embeddings?.kind === 'endpoint' && embeddings.url.href).toBe(buildUrl(expectedPath));
});
