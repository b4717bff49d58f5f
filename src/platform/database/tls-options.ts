import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { getCACertificates, type ConnectionOptions } from 'node:tls';
import { getErrorMessage } from '../../common/problem.js';
import type { ConnectionParameters } from './database-url.js';

type SslMode = NonNullable<ConnectionParameters['sslmode']>;

/** `false` is a connection without TLS. */
export type TlsOptions = ConnectionOptions | false;

const MODE_BY_SSL_PARAMETER = {
  true: 'verify-full',
  1: 'verify-full',
  false: 'disable',
  0: 'disable',
  'no-verify': 'no-verify',
} as const;

const skipHostNameCheck = (): undefined => undefined;

/**
 * Returns the options to try, in order, by libpq's meaning of `sslmode`. It reads the certificate
 * files on each call, so that a rotated one takes effect.
 */
export function listTlsOptions(parameters: ConnectionParameters): TlsOptions[] {
  const mode = getSslMode(parameters);
  if (mode === 'disable') return [false];
  const identity = {
    cert: readParameterFile('sslcert', parameters.sslcert),
    key: readParameterFile('sslkey', parameters.sslkey),
    passphrase: parameters.sslpassword,
  };
  const unverified = { ...identity, rejectUnauthorized: false };
  if (mode === 'allow') return [false, unverified];
  if (mode === 'prefer') return [unverified, false];

  const rootPath = parameters.sslrootcert ?? findDefaultRootCertificate();
  if (mode === 'no-verify' || (mode === 'require' && !rootPath)) return [unverified];
  const verified = { ...identity, crl: readParameterFile('sslcrl', parameters.sslcrl) };
  // Anyone can get a certificate from a public CA, so with those the host name is always checked.
  if (!rootPath) return [verified];
  if (rootPath === 'system')
    return [{ ...verified, ca: [...getCACertificates('default'), ...getCACertificates('system')] }];
  const ca = readParameterFile('sslrootcert', rootPath);
  if (mode === 'verify-full') return [{ ...verified, ca }];
  return [{ ...verified, ca, checkServerIdentity: skipHostNameCheck }];
}

/** A URL that names a certificate or direct TLS, but no mode, never falls back to plain text. */
function getSslMode(parameters: ConnectionParameters): SslMode {
  const { sslmode, ssl, sslrootcert, sslcert, sslnegotiation } = parameters;
  if (sslmode) return sslmode;
  if (ssl) return MODE_BY_SSL_PARAMETER[ssl];
  return sslrootcert || sslcert || sslnegotiation === 'direct' ? 'verify-full' : 'prefer';
}

function findDefaultRootCertificate(): string | undefined {
  const path = join(homedir(), '.postgresql', 'root.crt');
  return existsSync(path) ? path : undefined;
}

function readParameterFile(name: string, path: string | undefined): string | undefined {
  try {
    return path && readFileSync(path, 'utf8');
  } catch (cause) {
    throw new Error(`the file of ${name} cannot be read: ${getErrorMessage(cause)}`, { cause });
  }
}
