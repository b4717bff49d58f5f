import { once } from 'node:events';
import { createServer } from 'node:http';
import type { ApiResponse } from '../../support/api.js';
import { waitUntil } from '../../support/wait.js';
import { findFreePort } from '../../support/ports.js';
import { Rollcall } from '../../support/rollcall.js';

const [SAMPLED_TRACE_ID, UNSAMPLED_TRACE_ID] = ['5a'.repeat(16), '6b'.repeat(16)];
const rollcall = new Rollcall();
const buildTraceHeaders = (traceId: string, flags: string) => ({
  traceparent: `00-${traceId}-${'7c'.repeat(8)}-${flags}`,
});

/** Protobuf encodes strings and ids verbatim, so the tests search the raw bytes. */
let exportedBytes = Buffer.alloc(0);
let isCollectorUp = true;
const collector = createServer((request, response) => {
  request.on('data', (chunk) => (exportedBytes = Buffer.concat([exportedBytes, chunk])));
  const isAccepted = isCollectorUp && request.url === '/v1/traces';
  request.on('end', () => response.writeHead(isAccepted ? 200 : 400).end());
});

beforeAll(async () => {
  const port = await findFreePort();
  await once(collector.listen(port, '127.0.0.1'), 'listening');
  await rollcall.start({
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
    OTEL_SERVICE_NAME: 'registry-eu',
    OTEL_BSP_SCHEDULE_DELAY: '500',
  });
});
afterAll(async () => {
  await rollcall.stop();
  collector.close().closeAllConnections();
});

test("a request's span joins the caller's trace, and has the route but not the URL", async () => {
  await rollcall.admin.get('/capabilities', buildTraceHeaders(UNSAMPLED_TRACE_ID, '00'));
  await rollcall.admin.get('/agents/secret-id', buildTraceHeaders(SAMPLED_TRACE_ID, '01'));
  await waitUntil(() => expect(exportedBytes.includes(SAMPLED_TRACE_ID, 0, 'hex')).toBe(true));

  const text = exportedBytes.toString('latin1');
  expect(text).toContain('GET /agents/:id');
  expect(text).toContain('registry-eu');
  expect(text).not.toMatch(/secret-id|readyz|capabilities/);
});

test('a rejected export is logged, and does not affect responses', async () => {
  isCollectorUp = false;
  expect((await rollcall.admin.get('/agents')).status).toBe(200);
  await waitUntil(() => expect(rollcall.child.stdout).toContain('Traces could not be exported'));
  isCollectorUp = true;
});

describe('during the shutdown delay', () => {
  let readyzResponse: ApiResponse;
  let response: ApiResponse;
  let exitCode: unknown;

  beforeAll(async () => {
    // With this schedule delay, spans are exported only by the flush at shutdown.
    await rollcall.restart({
      OTEL_BSP_SCHEDULE_DELAY: '600000',
      ROLLCALL_SHUTDOWN_DELAY: '3',
    });

    const exitPromise = rollcall.shutDown();
    await waitUntil(async () => {
      readyzResponse = await rollcall.anonymous.get('/readyz');
      if (readyzResponse.status === 200) throw new Error('/readyz still returns 200');
    });
    response = await rollcall.admin.get('/clients');
    exitCode = await exitPromise;
  });

  test('/readyz returns 503', () => {
    expect([readyzResponse.status, readyzResponse.body]).toEqual([503, { status: 'stopping' }]);
  });

  test('a request is served after /readyz fails, and the exit code is 0', () => {
    expect([response.status, response.headers.get('connection')]).toEqual([200, 'close']);
    expect(exitCode).toBe(0);
  });

  test("a request's span is exported before the exit", () => {
    expect(exportedBytes.toString('latin1')).toContain('GET /clients');
  });
});

test('with a sampling ratio of 0, only requests with a sampled parent are exported', async () => {
  await rollcall.restart({
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: '0',
    ROLLCALL_SHUTDOWN_DELAY: '0',
  });

  await rollcall.admin.get('/signers');
  await rollcall.admin.get('/rules', buildTraceHeaders(SAMPLED_TRACE_ID, '01'));
  await rollcall.shutDown();
  expect(exportedBytes.toString('latin1')).toContain('GET /rules');
  expect(exportedBytes.toString('latin1')).not.toContain('GET /signers');
});
