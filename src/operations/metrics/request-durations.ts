import type { MetricObjectWithValues, MetricValueWithName } from 'prom-client';

const BUCKET_LIMITS_MS = [1, 5, 25, 100, 500, 2500, 10_000, Infinity];

type MetricValue = MetricValueWithName<string>;

interface Histogram {
  /** Per bucket, not cumulative. */
  counts: number[];
  totalMs: number;
}

type HistogramsByStatus = Map<number, Histogram>;

const createHistogram = (): Histogram => ({ counts: BUCKET_LIMITS_MS.map(() => 0), totalMs: 0 });
const createMap = <Key, Entry>(): Map<Key, Entry> => new Map();

/**
 * A histogram for prom-client's registry. Unlike prom-client's `Histogram`, it builds no label key
 * per request.
 */
export class RequestDurations {
  readonly name = 'rollcall_http_request_duration_seconds';
  private readonly histogramsByPattern = new Map<string, Map<string, HistogramsByStatus>>();

  /**
   * `pattern` is the route pattern, never the URL, which the caller controls and which may contain
   * an agent id.
   */
  observe(method: string, pattern: string | undefined, status: number, durationMs: number): void {
    const byMethod = this.histogramsByPattern.getOrInsertComputed(
      pattern ?? 'unmatched',
      createMap<string, HistogramsByStatus>,
    );
    const byStatus = byMethod.getOrInsertComputed(
      pattern === undefined ? '' : method,
      createMap<number, Histogram>,
    );
    const histogram = byStatus.getOrInsertComputed(status, createHistogram);
    const bucketIndex = BUCKET_LIMITS_MS.findIndex((limitMs) => durationMs <= limitMs);
    histogram.counts[bucketIndex] = (histogram.counts[bucketIndex] ?? 0) + 1;
    histogram.totalMs += durationMs;
  }

  get(): Pick<MetricObjectWithValues<MetricValue>, 'name' | 'help' | 'values'> & { type: string } {
    const help = 'The time from a request to the end of its response.';
    return { name: this.name, help, type: 'histogram', values: [...this.listValues()] };
  }

  private *listValues(): Generator<MetricValue> {
    for (const [pattern, byMethod] of this.histogramsByPattern) {
      for (const [method, byStatus] of byMethod) {
        const route = `${method} ${pattern}`.trim();
        for (const [status, histogram] of byStatus)
          yield* this.listSeries({ route, status }, histogram);
      }
    }
  }

  private *listSeries(
    labels: MetricValue['labels'],
    { counts, totalMs }: Histogram,
  ): Generator<MetricValue> {
    let count = 0;
    for (const [bucketIndex, limitMs] of BUCKET_LIMITS_MS.entries()) {
      count += counts[bucketIndex] ?? 0;
      const le = limitMs === Infinity ? '+Inf' : limitMs / 1000;
      yield { metricName: `${this.name}_bucket`, labels: { ...labels, le }, value: count };
    }
    yield { metricName: `${this.name}_sum`, labels, value: totalMs / 1000 };
    yield { metricName: `${this.name}_count`, labels, value: count };
  }
}
