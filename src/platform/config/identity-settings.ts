import { z } from 'zod';
import type { Network } from '../../common/networks.js';
import { OperatorError } from '../../common/operator-error.js';
import { networksSchema, createEnumSchema } from './setting-types.js';

export const identityEnvironment = z.object({
  ROLLCALL_IDENTITY_FILE: z.string().optional(),
  ROLLCALL_TLS_CERT_FILE: z.string().optional(),
  ROLLCALL_TLS_KEY_FILE: z.string().optional(),
  ROLLCALL_TLS_CLIENT_CA_FILE: z.string().optional(),
  ROLLCALL_TLS_CLIENT_AUTH: createEnumSchema(['required', 'optional']).optional(),
  ROLLCALL_TRUSTED_PROXIES: networksSchema.optional(),
});

type IdentityEnvironment = z.output<typeof identityEnvironment>;

/** The first setting of each pair requires the second. */
const SETTING_DEPENDENCIES: [keyof IdentityEnvironment, keyof IdentityEnvironment][] = [
  ['ROLLCALL_TLS_CERT_FILE', 'ROLLCALL_TLS_KEY_FILE'],
  ['ROLLCALL_TLS_KEY_FILE', 'ROLLCALL_TLS_CERT_FILE'],
  ['ROLLCALL_TLS_CLIENT_CA_FILE', 'ROLLCALL_TLS_CERT_FILE'],
  ['ROLLCALL_TLS_CLIENT_AUTH', 'ROLLCALL_TLS_CLIENT_CA_FILE'],
];

export interface TlsSettings {
  certFile: string;
  keyFile: string;
  clientCaFile?: string;
  requiresClientCertificate: boolean;
}

export interface IdentitySettings {
  /** The path of the file that lists the external issuers and the certificate identities. */
  file?: string;
  tls?: TlsSettings;
  /** Peers whose X-Forwarded-For header is trusted. */
  trustedProxies: Network[];
}

export function toIdentitySettings(env: IdentityEnvironment): IdentitySettings {
  const unmetDependency = SETTING_DEPENDENCIES.find(
    ([setting, dependency]) => env[setting] && !env[dependency],
  );
  if (unmetDependency)
    throw new OperatorError(`${unmetDependency[1]} is required with ${unmetDependency[0]}.`);

  const {
    ROLLCALL_TLS_CERT_FILE: certFile,
    ROLLCALL_TLS_KEY_FILE: keyFile,
    ROLLCALL_TLS_CLIENT_CA_FILE: clientCaFile,
  } = env;
  const requiresClientCertificate =
    clientCaFile !== undefined && env.ROLLCALL_TLS_CLIENT_AUTH !== 'optional';
  return {
    file: env.ROLLCALL_IDENTITY_FILE,
    tls:
      certFile && keyFile
        ? { certFile, keyFile, clientCaFile, requiresClientCertificate }
        : undefined,
    trustedProxies: env.ROLLCALL_TRUSTED_PROXIES ?? [],
  };
}
