import { unescape as decodePercent } from 'node:querystring';
import { z } from 'zod';
import { INVALID_URL_MESSAGE } from './errors.js';

/** `new URL` rejects a list of hosts, and an empty host after a user name. */
const URL_PATTERN =
  /^postgres(?:ql)?:\/\/(?:(?<userInfo>[^/?#]*)@)?(?<hosts>[^/?#@]*)(?:\/(?<path>[^?#@]*))?(?:\?(?<query>[^#]*))?$/;
const HOST_PATTERN = /^(?:\[(?<address>[^\]]+)\]|(?<name>[^:]*))(?::(?<port>\d*))?$/;
const DEFAULT_PORT = '5432';
const MAX_IDENTIFIER_BYTES = 63;

/** The variable that supplies each parameter that the URL lacks, as in libpq. */
const ENVIRONMENT_DEFAULTS = {
  host: 'PGHOST',
  port: 'PGPORT',
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslnegotiation: 'PGSSLNEGOTIATION',
  channel_binding: 'PGCHANNELBINDING',
  connect_timeout: 'PGCONNECT_TIMEOUT',
};

const textSchema = z.string().optional();
const createIntegerSchema = (min: number, max: number): z.ZodType<number, string> =>
  z
    .string()
    .refine(
      (value) => /^\d+$/.test(value) && Number(value) >= min && Number(value) <= max,
      `must be an integer from ${min} to ${max}`,
    )
    .transform(Number);
const createChoiceSchema = <const Value extends string>(
  ...values: Value[]
): z.ZodOptional<z.ZodType<Value>> =>
  z.enum(values, `must be one of ${values.join(', ')}`).optional();
const secondsSchema = createIntegerSchema(0, 86_400).optional();
const millisecondsSchema = createIntegerSchema(0, 86_400_000).optional();

const parametersSchema = z.object({
  // From libpq.
  host: z.string().transform((list) => list.split(',').map((host) => host || 'localhost')),
  port: z
    .string()
    .transform((list) => list.split(',').map((port) => port || DEFAULT_PORT))
    .pipe(z.array(createIntegerSchema(1, 65_535))),
  user: textSchema,
  password: textSchema,
  dbname: textSchema,
  options: textSchema,
  application_name: textSchema,
  fallback_application_name: textSchema,
  connect_timeout: secondsSchema,
  keepalives: createChoiceSchema('0', '1'),
  keepalives_idle: secondsSchema,
  target_session_attrs: createChoiceSchema('any', 'read-write', 'primary'),
  client_encoding: createChoiceSchema('UTF8', 'utf8', 'UTF-8', 'utf-8', 'auto'),
  gssencmode: createChoiceSchema('disable', 'prefer'),
  channel_binding: createChoiceSchema('disable', 'prefer', 'require'),
  sslmode: createChoiceSchema(
    'disable',
    'allow',
    'prefer',
    'require',
    'verify-ca',
    'verify-full',
    'no-verify',
  ),
  sslrootcert: textSchema,
  sslcrl: textSchema,
  sslcert: textSchema,
  sslkey: textSchema,
  sslpassword: textSchema,
  sslnegotiation: createChoiceSchema('postgres', 'direct'),
  // From Prisma.
  schema: z
    .string()
    .refine(
      (name) => Buffer.byteLength(name) <= MAX_IDENTIFIER_BYTES,
      `must have at most ${MAX_IDENTIFIER_BYTES} bytes`,
    )
    .optional(),
  connection_limit: createIntegerSchema(1, 1000).optional(),
  pool_timeout: secondsSchema,
  socket_timeout: secondsSchema,
  pgbouncer: createChoiceSchema('true', 'false'),
  // From pg.
  ssl: createChoiceSchema('true', '1', 'false', '0', 'no-verify'),
  uselibpqcompat: createChoiceSchema('true', 'false'),
  query_timeout: millisecondsSchema,
  statement_timeout: millisecondsSchema,
  lock_timeout: millisecondsSchema,
  idle_in_transaction_session_timeout: millisecondsSchema,
  // Markers in the URLs that Supabase generates for Vercel. They have no effect.
  supa: textSchema,
  workaround: textSchema,
});

/** A URL's parts and query, by libpq's names. `host` and `port` have the same length. */
export type ConnectionParameters = z.output<typeof parametersSchema>;

/** Throws for an unsupported parameter or value. No error message contains the password. */
export function parseDatabaseUrl(url: string, env: NodeJS.ProcessEnv): ConnectionParameters {
  const defaults = Object.entries(ENVIRONMENT_DEFAULTS).map(
    ([name, variable]) => [name, env[variable] ?? ''] as const,
  );
  const urlEntries = splitUrl(url);
  const values = Object.fromEntries([...defaults, ...urlEntries].filter(([, value]) => value));
  // PGSSLMODE must not override the URL's `ssl`.
  if (values.ssl && !urlEntries.some(([name]) => name === 'sslmode')) delete values.sslmode;
  const { data, error } = parametersSchema.safeParse({ host: '', port: '', ...values });
  if (!data) {
    const messages = error.issues.map(({ path, message }) => `${String(path[0])} ${message}`);
    throw new Error(`the parameter ${messages.join(', and ')}.`);
  }
  const { host, port } = data;
  if (port.length === 1) return { ...data, port: host.flatMap(() => port) };
  if (port.length === host.length) return data;
  throw new Error(`it has ${host.length} host(s) but ${port.length} ports.`);
}

/** Returns name and value pairs, of which a later one overrides an earlier one. */
function splitUrl(url: string): (readonly [string, string])[] {
  const parts = URL_PATTERN.exec(url.trim())?.groups;
  if (!parts) throw new Error(INVALID_URL_MESSAGE);
  const { userInfo = '', hosts = '', path = '', query = '' } = parts;
  const [user = '', ...passwordParts] = userInfo.split(':');
  const endpoints = hosts.split(',').map((host) => {
    const endpoint = HOST_PATTERN.exec(host)?.groups;
    if (!endpoint) throw new Error(INVALID_URL_MESSAGE);
    return endpoint;
  });
  const parameters = [...new URLSearchParams(query)];
  for (const [name] of parameters) {
    if (Object.hasOwn(parametersSchema.shape, name)) continue;
    // An "@" suggests that the query is the end of a password with a "?".
    if (query.includes('@')) throw new Error(INVALID_URL_MESSAGE);
    throw new Error(`the parameter ${name} is not supported. Remove it from the URL.`);
  }
  return [
    ['user', decodePercent(user)],
    ['password', decodePercent(passwordParts.join(':'))],
    ['host', endpoints.map(({ address, name = '' }) => decodePercent(address ?? name)).join()],
    ['port', endpoints.map(({ port }) => port).join()],
    ['dbname', decodePercent(path)],
    ...parameters,
  ];
}
