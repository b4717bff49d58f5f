import { Injectable } from '@nestjs/common';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';

/** Gauges with the counter suffix `_total`, which `promtool check metrics` rejects. */
const MISNAMED_DEFAULTS = ['handles', 'requests', 'resources'].map(
  (kind) => `nodejs_active_${kind}_total`,
);

export type Sample = [labels: Record<string, string>, value: number];

/** Called on each scrape, so it must only return precomputed values. */
type SampleReader = () => number | Sample[];

/**
 * The metrics that /metrics serves. Other modules keep plain numbers, and do not depend on
 * Prometheus.
 */
@Injectable()
export class Metrics {
  readonly registry = new Registry();

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    for (const name of MISNAMED_DEFAULTS) this.registry.removeSingleMetric(name);
  }

  registerGauge(name: string, help: string, labelNames: string[], readSamples: SampleReader): void {
    this.registerMetric(Gauge, { name, help, labelNames }, readSamples);
  }

  registerCounter(
    name: string,
    help: string,
    labelNames: string[],
    readSamples: SampleReader,
  ): void {
    this.registerMetric(Counter, { name, help, labelNames }, readSamples);
  }

  private registerMetric(
    MetricClass: typeof Gauge | typeof Counter,
    config: { name: string; help: string; labelNames: string[] },
    readSamples: SampleReader,
  ): void {
    const collect = (): void => {
      const result = readSamples();
      const samples: Sample[] = typeof result === 'number' ? [[{}, result]] : result;
      metric.reset();
      for (const [labels, value] of samples) metric.inc(labels, value);
    };
    const metric = new MetricClass<string>({ ...config, collect, registers: [this.registry] });
  }
}

/** Returns one sample for each entry of `counts`, with the entry's key as the value of `label`. */
export function toSamples(
  label: string,
  counts: Record<string, number>,
  commonLabels: Record<string, string> = {},
): Sample[] {
  return Object.entries(counts).map(([key, count]) => [{ ...commonLabels, [label]: key }, count]);
}
