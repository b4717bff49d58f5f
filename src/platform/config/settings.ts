import { hostname } from 'node:os';
import { closest } from 'fastest-levenshtein';
import { isLoopbackHost, LOOPBACK_NETWORKS } from '../../common/networks.js';
import { OperatorError } from '../../common/operator-error.js';
import { getDataDir, buildServerUrl } from './defaults.js';
import { toDnsSettings, type DnsSettings } from './dns-settings.js';
import type { EgressPolicy } from './egress-policy.js';
import { CLIENT_VARIABLES, environmentSchema, type Environment } from './environment.js';
import { toIdentitySettings, type IdentitySettings } from './identity-settings.js';
import { toKubernetesSettings, type KubernetesSettings } from './kubernetes-settings.js';
import { toMemorySettings, type MemorySettings } from './memory-settings.js';
import { toMetricsSettings, type MetricsSettings } from './metrics-settings.js';
import { toProxySettings, type ProxySettings } from './proxy-settings.js';
import { toSearchSettings, type SearchSettings } from './search-settings.js';
import { toShutdownDelaySeconds } from './shutdown-settings.js';
import { toTracingSettings, type TracingSettings } from './tracing-settings.js';

const KNOWN_VARIABLES = [...Object.keys(environmentSchema.shape), ...CLIENT_VARIABLES];

/**
 * The server's validated settings. The constructor throws on an invalid value or an unknown name.
 */
export class Settings {
  readonly databaseUrl?: string;
  readonly dataDir: string;
  readonly host: string;
  readonly httpPort: number;
  /** The base URL of generated links, without a trailing slash. */
  readonly publicUrl: string;
  readonly dns: DnsSettings;
  readonly identity: IdentitySettings;
  readonly search: SearchSettings;
  readonly kubernetes?: KubernetesSettings;
  readonly adminSecret?: string;
  readonly anonymousReads: Environment['ROLLCALL_ANONYMOUS_READS'];
  readonly egress: EgressPolicy;
  readonly proxy?: ProxySettings;
  readonly rateLimit: number;
  readonly maxAgents: number;
  readonly memory: MemorySettings;
  readonly probeIntervalSeconds: number;
  readonly cardRefreshSeconds: number;
  readonly alertDelaySeconds: number;
  readonly logRetentionSeconds: number;
  readonly auditRetentionSeconds: number;
  readonly shutdownDelaySeconds: number;
  readonly metrics: MetricsSettings;
  readonly tracing?: TracingSettings;
  readonly logLevel: Environment['ROLLCALL_LOG_LEVEL'];

  constructor(variables: NodeJS.ProcessEnv) {
    const env = parseEnvironment(variables);
    this.databaseUrl = env.DATABASE_URL;
    this.dataDir = getDataDir(variables);
    this.host = env.ROLLCALL_HOST;
    this.httpPort = env.ROLLCALL_HTTP_PORT;
    this.identity = toIdentitySettings(env);
    const ownUrl = buildServerUrl(this.host, this.httpPort, hostname());
    this.publicUrl =
      env.ROLLCALL_PUBLIC_URL ?? (this.identity.tls ? ownUrl.replace('http:', 'https:') : ownUrl);
    this.dns = toDnsSettings(env);
    this.search = toSearchSettings(env);
    this.kubernetes = toKubernetesSettings(env);
    this.adminSecret = env.ROLLCALL_ADMIN_SECRET;
    this.anonymousReads = env.ROLLCALL_ANONYMOUS_READS;
    this.egress = env.ROLLCALL_EGRESS_ALLOW ?? {
      allowsPublic: true,
      networks: isLoopbackHost(this.host) ? LOOPBACK_NETWORKS : [],
      hostPatterns: [],
    };
    this.proxy = toProxySettings(variables);
    this.rateLimit = env.ROLLCALL_RATE_LIMIT;
    this.maxAgents = env.ROLLCALL_MAX_AGENTS;
    this.memory = toMemorySettings(env, this.search);
    this.probeIntervalSeconds = env.ROLLCALL_PROBE_INTERVAL;
    this.cardRefreshSeconds = env.ROLLCALL_CARD_REFRESH_INTERVAL;
    this.alertDelaySeconds = env.ROLLCALL_ALERT_DELAY;
    this.logRetentionSeconds = env.ROLLCALL_LOG_RETENTION;
    this.auditRetentionSeconds = env.ROLLCALL_AUDIT_RETENTION;
    this.shutdownDelaySeconds = toShutdownDelaySeconds(env, this.identity);
    this.metrics = toMetricsSettings(env);
    this.tracing = toTracingSettings(env);
    this.logLevel = env.ROLLCALL_LOG_LEVEL;
  }
}

/** Prefers a suffix match: by edit distance, ROLLCALL_PORT is closest to ROLLCALL_HOST. */
function suggestSettingName(name: string): string {
  const suffix = name.slice('ROLLCALL'.length);
  return (
    KNOWN_VARIABLES.find((knownName) => knownName.endsWith(suffix)) ??
    closest(name, KNOWN_VARIABLES)
  );
}

function parseEnvironment(variables: NodeJS.ProcessEnv): Environment {
  const entries = Object.entries(variables)
    .map(([name, value = '']) => [name, value.trim()] as const)
    .filter(([name, value]) => value !== '' && !isServiceLink(name, value));
  const { data, error } = environmentSchema.safeParse(Object.fromEntries(entries));

  const errorMessages = [
    ...entries
      .filter(([name]) => name.startsWith('ROLLCALL_') && !KNOWN_VARIABLES.includes(name))
      .map(([name]) => `${name} is not a setting. Did you mean ${suggestSettingName(name)}?`),
    ...(error?.issues ?? []).map(({ path, message }) => `${String(path[0])} ${message}.`),
  ];
  if (data?.DATABASE_URL && !data.ROLLCALL_ADMIN_SECRET) {
    errorMessages.push('ROLLCALL_ADMIN_SECRET is required with DATABASE_URL.');
  }
  if (!data || errorMessages.length > 0) throw new OperatorError(errorMessages.join('\n'));
  return data;
}

/** Kubernetes sets these for each Service in the namespace, and one may be named `rollcall`. */
function isServiceLink(name: string, value: string): boolean {
  return /_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP)/.test(name) || /^(tcp|udp):\/\//.test(value);
}
