import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { isUnspecifiedHost, withBrackets } from '../../common/networks.js';

export const DEFAULT_HOST = '127.0.0.1';
export const DEFAULT_HTTP_PORT = 7400;
export const ADMIN_CLIENT_ID = 'admin';

export function getDataDir(env: NodeJS.ProcessEnv): string {
  return resolve(env.ROLLCALL_DATA_DIR || envPaths('rollcall', { suffix: '' }).data);
}

export function getAdminSecretPath(dataDir: string): string {
  return join(dataDir, 'admin-secret');
}

/**
 * The URL of a server bound to `host`. `fallbackHost` replaces an unspecified address such as
 * 0.0.0.0.
 */
export function buildServerUrl(host: string, port: number | string, fallbackHost: string): string {
  return `http://${isUnspecifiedHost(host) ? fallbackHost : withBrackets(host)}:${port}`;
}
