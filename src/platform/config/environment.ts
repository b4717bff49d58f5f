import { isIP } from 'node:net';
import { z } from 'zod';
import { DEFAULT_HOST, DEFAULT_HTTP_PORT } from './defaults.js';
import { dnsEnvironment } from './dns-settings.js';
import { parseEgressPolicy } from './egress-policy.js';
import { identityEnvironment } from './identity-settings.js';
import { kubernetesEnvironment } from './kubernetes-settings.js';
import { memoryEnvironment } from './memory-settings.js';
import { metricsEnvironment } from './metrics-settings.js';
import { searchEnvironment } from './search-settings.js';
import {
  listSchema,
  createNumberSchema,
  createEnumSchema,
  reportIssue,
  createIntegerSchema,
} from './setting-types.js';
import { shutdownEnvironment } from './shutdown-settings.js';
import { tracingEnvironment } from './tracing-settings.js';

const DAY_SECONDS = 86_400;
export const MIN_PROBE_INTERVAL_SECONDS = 0.1;
export const MAX_PROBE_INTERVAL_SECONDS = DAY_SECONDS;

const egressPolicySchema = listSchema.transform((entries, context) => {
  const policy = parseEgressPolicy(entries);
  if (typeof policy !== 'string') return policy;
  return reportIssue(context, `has "${policy}", which is not a CIDR, a host pattern or "public"`);
});

/** Every environment variable that the server reads. */
export const environmentSchema = z.object({
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'must start with postgresql://')
    .optional(),
  ROLLCALL_DATA_DIR: z.string().optional(),
  ROLLCALL_HOST: z
    .string()
    .transform((host) => (host === 'localhost' ? DEFAULT_HOST : host))
    .refine((host) => isIP(host) !== 0, 'must be an IP address')
    .default(DEFAULT_HOST),
  ROLLCALL_HTTP_PORT: createIntegerSchema(1, 65_535).default(DEFAULT_HTTP_PORT),
  ROLLCALL_PUBLIC_URL: z
    .url({ protocol: /^https?$/, error: 'must be an http or https URL' })
    .transform((url) => url.replace(/\/+$/, ''))
    .optional(),
  ...dnsEnvironment.shape,
  ...identityEnvironment.shape,
  ...searchEnvironment.shape,
  ...kubernetesEnvironment.shape,
  ROLLCALL_ADMIN_SECRET: z.string().optional(),
  ROLLCALL_ANONYMOUS_READS: createEnumSchema(['none', 'public', 'internal']).default('none'),
  ROLLCALL_EGRESS_ALLOW: egressPolicySchema.optional(),
  ROLLCALL_RATE_LIMIT: createNumberSchema(0, 1_000_000).default(1000),
  ROLLCALL_MAX_AGENTS: createIntegerSchema(1, 100_000_000).default(250_000),
  ...memoryEnvironment.shape,
  ROLLCALL_PROBE_INTERVAL: createNumberSchema(
    MIN_PROBE_INTERVAL_SECONDS,
    MAX_PROBE_INTERVAL_SECONDS,
  ).default(10),
  ROLLCALL_CARD_REFRESH_INTERVAL: createNumberSchema(1, DAY_SECONDS).default(60),
  ROLLCALL_ALERT_DELAY: createNumberSchema(0, DAY_SECONDS).default(30),
  ROLLCALL_LOG_RETENTION: createNumberSchema(1, 3650 * DAY_SECONDS).default(DAY_SECONDS),
  ROLLCALL_AUDIT_RETENTION: createNumberSchema(1, 3650 * DAY_SECONDS).default(90 * DAY_SECONDS),
  ...shutdownEnvironment.shape,
  ...metricsEnvironment.shape,
  ...tracingEnvironment.shape,
  ROLLCALL_LOG_LEVEL: createEnumSchema(['debug', 'info', 'warn', 'error', 'silent']).default(
    'info',
  ),
});

export type Environment = z.output<typeof environmentSchema>;

/** Read by the CLI and the clients, which may share the server's environment. */
export const CLIENT_VARIABLES = [
  'ROLLCALL_URL',
  'ROLLCALL_TOKEN',
  'ROLLCALL_TOKEN_FILE',
  'ROLLCALL_CLIENT_ID',
  'ROLLCALL_CLIENT_SECRET',
  'ROLLCALL_CLIENT_CERT_FILE',
  'ROLLCALL_CLIENT_KEY_FILE',
  'ROLLCALL_CA_FILE',
  'ROLLCALL_CARD_HEADERS',
  'ROLLCALL_NAMESPACE',
];
