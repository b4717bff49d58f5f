import type { TlsMaterial } from '../../common/tls-material.js';

/** The headers, client certificate and trusted CAs for requests to `origin`. */
export interface Credential extends TlsMaterial {
  origin: string;
  /** Header names are in lower case. */
  headers?: Record<string, string>;
}

/** The principal of a request to a URL that an admin configured. */
export const OPERATOR = Symbol('operator');

export type Principal = string | typeof OPERATOR;

export interface CertificateSummary {
  subject: string;
  expiresAt: string;
}

/** The parameters of the client credentials grant. */
export interface OAuthClient {
  tokenUrl: string;
  clientId: string;
  clientSecret: string;
  scopes: string[];
  audience?: string;
  /** RFC 8707. */
  resource?: string;
  authMethod: 'client_secret_basic' | 'client_secret_post';
}

export interface StoredCredential {
  id: string;
  /** An origin, or a pattern such as `https://*.example.com`. */
  origin: string;
  /** Absent if the principal is `OPERATOR`. */
  owner?: string;
  /** If absent, it applies in each namespace that has no credential of its own. */
  namespace?: string;
  ca?: string;
  cert?: string;
  oauth?: Omit<OAuthClient, 'clientSecret'>;
  /** Precomputed, so that a list request parses no certificate. */
  summary: { ca: CertificateSummary[]; cert?: CertificateSummary };
  secrets: Pick<Credential, 'headers' | 'key'> & { clientSecret?: string };
}
