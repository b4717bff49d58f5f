import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;

export interface KeyPair {
  cert: string;
  key: string;
}

export const LOOPBACK_NAMES: x509.JsonGeneralNames = [
  { type: 'ip', value: '127.0.0.1' },
  { type: 'dns', value: 'localhost' },
];

const generateKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

/** Creates a self-signed certificate authority with the common name `name`. */
export async function createCertificateAuthority(name: string) {
  const keys = await generateKeys();
  const notBefore = new Date(Date.now() - DAY_MS);
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${name}`,
    notBefore,
    keys,
    signingAlgorithm: ALGORITHM,
    // Python's default TLS context requires the key usage and the key identifiers.
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });

  async function issue(
    subject: string,
    names: x509.JsonGeneralNames = [],
    lifetimeMs = DAY_MS,
  ): Promise<KeyPair> {
    const { publicKey, privateKey } = await generateKeys();
    const certificate = await x509.X509CertificateGenerator.create({
      subject,
      issuer: root.subject,
      notBefore,
      notAfter: new Date(Date.now() + lifetimeMs),
      publicKey,
      signingKey: keys.privateKey,
      signingAlgorithm: ALGORITHM,
      extensions: [
        await x509.AuthorityKeyIdentifierExtension.create(keys.publicKey),
        ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
      ],
    });
    const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' });
    return { cert: `${certificate.toString()}\n`, key: String(key) };
  }

  return { ca: `${root.toString()}\n`, issue };
}

export type CertificateAuthority = Awaited<ReturnType<typeof createCertificateAuthority>>;
