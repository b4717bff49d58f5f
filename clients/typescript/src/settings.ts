import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { RollcallError } from './errors.js';
import { ALL_NAMESPACES, DNS_LABEL } from './namespace.js';
import { TlsLoader, type TlsFiles } from './tls.js';

const DEFAULT_TIMEOUT_MS = 10_000;
const LOOPBACK_HOST = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export interface ConnectionOptions {
  /** One or more replica URLs. Default: ROLLCALL_URL, or else the local server. */
  url?: string | string[];
  /** Default: ROLLCALL_TOKEN or ROLLCALL_TOKEN_FILE. A function is called before each request. */
  token?: string | (() => string | Promise<string>);
  /** Default: ROLLCALL_CLIENT_ID and ROLLCALL_CLIENT_SECRET. */
  client?: ClientCredentials;
  /** Default: ROLLCALL_CLIENT_CERT_FILE, ROLLCALL_CLIENT_KEY_FILE and ROLLCALL_CA_FILE. */
  tls?: TlsFiles;
  /** Default: ROLLCALL_NAMESPACE, or else the credential's own. On lists, `*` is all readable ones. */
  namespace?: string;
  /** The timeout of one request to one replica. Default: 10,000. */
  timeoutMs?: number;
  /** The environment variables that provide the defaults. Default: `process.env`. */
  env?: Record<string, string | undefined>;
}

export interface ClientCredentials {
  id: string;
  secret: string;
}

export interface Settings {
  urls: string[];
  namespace?: string;
  timeoutMs: number;
  token?: ConnectionOptions['token'];
  tls: TlsLoader;
  /** Called at each login, because a local server writes its secret file only on its first start. */
  getCredentials(): Promise<ClientCredentials | undefined>;
}

export function resolveSettings(options: ConnectionOptions): Settings {
  const getVariable = (name: string): string | undefined =>
    (options.env ?? process.env)[`ROLLCALL_${name}`]?.trim() || undefined;

  const configuredUrls = options.url ?? getVariable('URL');
  const urls = parseUrls(
    configuredUrls ?? buildLocalUrl(getVariable('HOST'), getVariable('HTTP_PORT')),
  );
  const token =
    options.token ??
    (options.client
      ? undefined
      : (getVariable('TOKEN') ?? createTokenFileReader(getVariable('TOKEN_FILE'))));
  const client =
    options.client ??
    (token
      ? undefined
      : toClientCredentials(getVariable('CLIENT_ID'), getVariable('CLIENT_SECRET'))) ??
    toAdminCredentials(getVariable('ADMIN_SECRET'));
  // The local server's admin secret is sent only to loopback hosts.
  const isLocal = urls.every((url) => LOOPBACK_HOST.test(new URL(url).hostname));
  return {
    urls,
    namespace: parseNamespace(options.namespace ?? getVariable('NAMESPACE')),
    timeoutMs: options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    token,
    tls: new TlsLoader(
      options.tls ?? {
        certFile: getVariable('CLIENT_CERT_FILE'),
        keyFile: getVariable('CLIENT_KEY_FILE'),
        caFile: getVariable('CA_FILE'),
      },
    ),
    getCredentials: async () =>
      client ?? (isLocal ? readLocalAdminCredentials(getVariable('DATA_DIR')) : undefined),
  };
}

function buildLocalUrl(host = '127.0.0.1', port = '7400'): string {
  const connectHost = ['0.0.0.0', '::', 'localhost'].includes(host) ? '127.0.0.1' : host;
  return `http://${isIPv6(connectHost) ? `[${connectHost}]` : connectHost}:${port}`;
}

function parseUrls(configuredUrls: string | string[]): string[] {
  const urls = [configuredUrls].flat().flatMap((list) => list.match(/[^\s,]+/g) ?? []);
  const isValid = (url: string): boolean => /^https?:\/\/[^@?#]+$/i.test(url) && URL.canParse(url);
  if (urls.length > 0 && urls.every(isValid)) return urls.map((url) => url.replace(/\/+$/, ''));
  throw new RollcallError(
    'invalid_settings',
    'The registry URL (ROLLCALL_URL) must be http or https URLs, separated by commas, with no user or query.',
  );
}

function parseNamespace(name?: string): string | undefined {
  if (name === undefined || name === ALL_NAMESPACES || DNS_LABEL.test(name)) return name;
  throw new RollcallError(
    'invalid_settings',
    `The namespace (ROLLCALL_NAMESPACE) must be a lowercase DNS label or *, not ${JSON.stringify(name)}.`,
  );
}

/** `path` is read for each request, because Kubernetes rotates the token file. */
function createTokenFileReader(path?: string): ConnectionOptions['token'] {
  if (!path) return undefined;
  return async () => {
    const token = await readFile(path, 'utf8').catch((error: Error) => {
      throw new RollcallError(
        'invalid_settings',
        `Cannot read ROLLCALL_TOKEN_FILE: ${error.message}.`,
      );
    });
    return token.trim();
  };
}

function toClientCredentials(id?: string, secret?: string): ClientCredentials | undefined {
  if (id && secret) return { id, secret };
  if (!id && !secret) return undefined;
  throw new RollcallError(
    'invalid_settings',
    'Set both ROLLCALL_CLIENT_ID and ROLLCALL_CLIENT_SECRET, or neither.',
  );
}

function toAdminCredentials(secret?: string): ClientCredentials | undefined {
  return secret ? { id: 'admin', secret } : undefined;
}

async function readLocalAdminCredentials(
  dataDir = envPaths('rollcall', { suffix: '' }).data,
): Promise<ClientCredentials | undefined> {
  const secret = await readFile(join(dataDir, 'admin-secret'), 'utf8').catch(() => '');
  return toAdminCredentials(secret.trim());
}
