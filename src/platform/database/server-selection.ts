import type { ClientConfig, PoolConfig } from 'pg';
import { getErrorCode, getErrorMessage } from '../../common/problem.js';
import { Connection, type Server } from './connection.js';
import type { ConnectionParameters } from './database-url.js';
import { describeDatabaseError } from './errors.js';
import { listTlsOptions, type TlsOptions } from './tls-options.js';

const POOL_SIZE = 10;
const CONNECT_TIMEOUT_MS = 3000;
/** After this timeout the connection is considered stalled, and is replaced. */
const QUERY_TIMEOUT_MS = 5000;

const READ_SERVER_STATE = `
  SELECT pg_backend_pid() AS "processId", current_setting('transaction_read_only')::boolean AS "isReadOnly"`;
/** The message from pg when the server declines TLS. */
const NO_TLS_MESSAGE = /does not support SSL/;
/** A rejection by pg_hba.conf or by PgBouncer, or a failed handshake. */
const TLS_FALLBACK_CODE = /^(28000|08P01|EPROTO|ERR_SSL_.*)$/;

interface ServerState {
  processId: number;
  isReadOnly: boolean;
}

/**
 * Returns the first writable host or, if there is none, the first read-only one. The URL's
 * `connect_timeout` overrides `defaultTimeoutMs`.
 */
export async function selectServer(
  parameters: ConnectionParameters,
  defaultTimeoutMs = CONNECT_TIMEOUT_MS,
): Promise<Server> {
  const tlsOptions = listTlsOptions(parameters);
  const timeoutMs = toMilliseconds(parameters.connect_timeout) ?? defaultTimeoutMs;
  const failures = new Set<string>();
  let readOnlyServer: Server | undefined;

  for (const [index, host] of parameters.host.entries()) {
    const port = parameters.port[index];
    const isUnixSocket = host.startsWith('/');
    for (const ssl of isUnixSocket ? [false as const] : tlsOptions) {
      try {
        const config = { ...buildClientConfig(parameters, ssl), host, port };
        const server = await inspectServer(config, parameters, timeoutMs);
        if (!server.isReadOnly) return server;
        readOnlyServer ??= server;
        break;
      } catch (error) {
        const isTlsDeclined = NO_TLS_MESSAGE.test(getErrorMessage(error));
        if (isTlsDeclined && tlsOptions.includes(false)) continue;
        const prefix = parameters.host.length > 1 ? `${host}:${port}: ` : '';
        failures.add(prefix + describeDatabaseError(error));
        if (!TLS_FALLBACK_CODE.test(getErrorCode(error) ?? '')) break;
      }
    }
  }
  if (readOnlyServer) return readOnlyServer;
  throw new Error([...failures].join('; '));
}

export function buildPoolConfig(parameters: ConnectionParameters): PoolConfig {
  // pg's pool has one timeout for both waiting and connecting. 0 disables it.
  const connectTimeoutMs = toMilliseconds(parameters.connect_timeout) ?? CONNECT_TIMEOUT_MS;
  const timeoutsMs = [
    connectTimeoutMs,
    toMilliseconds(parameters.pool_timeout) ?? connectTimeoutMs,
  ];
  return {
    max: parameters.connection_limit ?? POOL_SIZE,
    connectionTimeoutMillis: timeoutsMs.includes(0) ? 0 : Math.max(...timeoutsMs),
  };
}

async function inspectServer(
  config: ClientConfig,
  { channel_binding, pgbouncer }: ConnectionParameters,
  timeoutMs: number,
): Promise<Server> {
  const requiresChannelBinding = channel_binding === 'require';
  const connection = new Connection({
    // A pooler accepts a connection at once, and makes the first query wait for the database.
    config: { ...config, connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs },
    requiresChannelBinding,
  });
  try {
    await connection.connect();
    const { rows } = await connection.query<ServerState>(READ_SERVER_STATE);
    const [{ processId, isReadOnly }] = rows as [ServerState];
    // A pooler announces a process id of its own at startup, because it routes cancel requests.
    const isPooler = pgbouncer
      ? pgbouncer === 'true'
      : processId !== Reflect.get(connection, 'processID');
    return { config, isPooler, isReadOnly, requiresChannelBinding };
  } finally {
    // Not awaited: a stalled connection would never confirm it.
    void connection.end();
  }
}

function buildClientConfig(parameters: ConnectionParameters, ssl: TlsOptions): ClientConfig {
  const { channel_binding = 'disable', fallback_application_name = 'rollcall' } = parameters;
  return {
    user: parameters.user,
    password: parameters.password,
    database: parameters.dbname,
    options: parameters.options,
    application_name: parameters.application_name ?? fallback_application_name,
    ssl,
    sslnegotiation: ssl ? parameters.sslnegotiation : 'postgres',
    enableChannelBinding: ssl !== false && channel_binding !== 'disable',
    keepAlive: parameters.keepalives !== '0',
    keepAliveInitialDelayMillis: toMilliseconds(parameters.keepalives_idle),
    connectionTimeoutMillis: toMilliseconds(parameters.connect_timeout) ?? CONNECT_TIMEOUT_MS,
    query_timeout:
      parameters.query_timeout ?? toMilliseconds(parameters.socket_timeout) ?? QUERY_TIMEOUT_MS,
    statement_timeout: parameters.statement_timeout,
    lock_timeout: parameters.lock_timeout,
    idle_in_transaction_session_timeout: parameters.idle_in_transaction_session_timeout,
  };
}

function toMilliseconds(seconds: number | undefined): number | undefined {
  return seconds === undefined ? undefined : seconds * 1000;
}
