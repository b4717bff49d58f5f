import * as fc from 'fast-check';
import { Histogram } from 'prom-client';
import { RequestDurations } from '../../../src/operations/metrics/request-durations.js';

const anyRequest = fc.record({
  method: fc.constantFrom('GET', 'PUT'),
  pattern: fc.constantFrom('/agents', '/leases/:id', undefined),
  status: fc.constantFrom(200, 404),
  durationMs: fc.oneof(fc.constantFrom(0, 1, 100, 10_000), fc.nat(20_000)),
});

const formatSeries = (values: { metricName?: string; labels: object; value: number }[]) =>
  values
    .map(({ metricName, labels, value }) =>
      [metricName, Object.entries(labels).map(String).sort(), value.toFixed(6)].join(),
    )
    .sort();

test("the series equal those of prom-client's Histogram", async () => {
  await fc.assert(
    fc.property(fc.array(anyRequest, { maxLength: 40 }), async (requests) => {
      const durations = new RequestDurations();
      const reference = new Histogram({
        ...durations.get(),
        labelNames: ['route', 'status'],
        buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
        registers: [],
      });
      for (const { method, pattern, status, durationMs } of requests) {
        durations.observe(method, pattern, status, durationMs);
        reference.observe(
          { route: pattern ? `${method} ${pattern}` : 'unmatched', status },
          durationMs / 1000,
        );
      }
      expect(formatSeries(durations.get().values)).toEqual(
        formatSeries((await reference.get()).values),
      );
    }),
    { numRuns: 50 },
  );
});
