import { assertSuccess, type Api } from './api.js';

/** Returns the value of each series at /metrics, keyed by its name and labels as exposed. */
export async function scrapeMetrics(api: Api): Promise<Record<string, number>> {
  const response = await api.get('/metrics');
  assertSuccess(response);
  const lines = response.text.matchAll(/^([^#\n].*) (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
}
