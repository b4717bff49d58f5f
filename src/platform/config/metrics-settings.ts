import { z } from 'zod';
import { toCapabilityKey } from '../../domain/cards/names.js';
import { deduplicate } from '../../common/collections.js';
import { LOOPBACK_NETWORKS, type Network } from '../../common/networks.js';
import { networksOrNoneSchema } from './setting-types.js';

/** Each capability adds a time series. */
const MAX_WATCHED_CAPABILITIES = 200;

/** Not split at spaces, which a capability name may contain. */
const capabilityKeysSchema = z
  .string()
  .transform((text) => text.split(/[,\n]/).map((name) => name.trim()))
  .transform((names) => deduplicate(names.filter(Boolean).map(toCapabilityKey)))
  .refine(
    (keys) => keys.length <= MAX_WATCHED_CAPABILITIES,
    `must list at most ${MAX_WATCHED_CAPABILITIES} capabilities`,
  );

export const metricsEnvironment = z.object({
  ROLLCALL_METRICS_ALLOW: networksOrNoneSchema.default(LOOPBACK_NETWORKS),
  ROLLCALL_METRICS_CAPABILITIES: capabilityKeysSchema.default([]),
});

type MetricsEnvironment = z.output<typeof metricsEnvironment>;

export interface MetricsSettings {
  /** Source networks that may read /metrics without a token. */
  scrapers: Network[];
  /** The keys of the capabilities whose healthy providers are counted. */
  watchedCapabilities: string[];
}

export function toMetricsSettings(env: MetricsEnvironment): MetricsSettings {
  return {
    scrapers: env.ROLLCALL_METRICS_ALLOW,
    watchedCapabilities: env.ROLLCALL_METRICS_CAPABILITIES,
  };
}
