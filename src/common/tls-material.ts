import { createPrivateKey, X509Certificate } from 'node:crypto';

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g;

/** PEM text, under the names that Node's TLS options use. */
export interface TlsMaterial {
  /** The certificate authorities that the peer's certificate must chain to. */
  ca?: string;
  /** The local certificate, followed by any intermediates. */
  cert?: string;
  key?: string;
}

export interface TlsMaterialError {
  part: keyof TlsMaterial;
  /** A sentence fragment that follows the name of `part`. */
  message: string;
}

/** Returns the certificates in `pem`, or an empty array if any is malformed. */
export function parseCertificates(pem: string): X509Certificate[] {
  try {
    return (pem.match(PEM_CERTIFICATE) ?? []).map((block) => new X509Certificate(block));
  } catch {
    return [];
  }
}

/** Node accepts a malformed `ca` or a `key` of another type, and then fails each handshake. */
export function validateTlsMaterial({ ca, cert, key }: TlsMaterial): TlsMaterialError | undefined {
  const invalidPemMessage = 'must contain complete certificates in PEM form';
  if (ca !== undefined && parseCertificates(ca).length === 0)
    return { part: 'ca', message: invalidPemMessage };
  if (cert === undefined && key === undefined) return undefined;

  const [leaf] = parseCertificates(cert ?? '');
  if (!leaf) return { part: 'cert', message: invalidPemMessage };
  try {
    if (leaf.checkPrivateKey(createPrivateKey(key ?? ''))) return undefined;
    return { part: 'key', message: 'is not the key of the certificate' };
  } catch {
    return { part: 'key', message: 'must contain an unencrypted private key in PEM form' };
  }
}
