import type { Caller } from '../caller.js';
import type { ClientCertificate } from '../client-certificate.js';
import { findMatchingGrants, mapClaimsToIdentity, type ClaimMapping } from './claim-mapping.js';
import { CERTIFICATE_REALM } from './identity-file.js';

/** In order of precedence: the first kind that a certificate has is its subject. */
const SUBJECT_KINDS = ['uri', 'dns', 'email', 'cn'] as const;

/** Maps verified client certificates to callers. */
export class CertificateIdentities {
  /** Set once the identity file has changed. */
  isSuperseded = false;
  private readonly mapping: ClaimMapping;
  private readonly callerByCertificate = new WeakMap<ClientCertificate, Caller | undefined>();

  constructor(mapping: Omit<ClaimMapping, 'name'> = { grants: [] }) {
    this.mapping = { ...mapping, name: CERTIFICATE_REALM };
  }

  /** Returns undefined if no grant matches `certificate`: it may connect, but is anonymous. */
  getCaller(certificate: ClientCertificate): Caller | undefined {
    if (!this.callerByCertificate.has(certificate))
      this.callerByCertificate.set(certificate, this.createCaller(certificate));
    return this.callerByCertificate.get(certificate);
  }

  private createCaller({ names, expiresAt }: ClientCertificate): Caller | undefined {
    if (findMatchingGrants(this.mapping, names).length === 0) return undefined;
    // Prefixed with `kind`, since a CA that validates DNS names may allow any common name.
    const [subject] = SUBJECT_KINDS.flatMap((kind) => names[kind].map((name) => `${kind}:${name}`));
    return {
      ...mapClaimsToIdentity(this.mapping, subject, names),
      expiresAt,
      isRevoked: () => this.isSuperseded,
    };
  }
}
