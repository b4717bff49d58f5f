import { readFile } from 'node:fs/promises';
import { getErrorMessage, RollcallError } from './errors.js';

/** Paths of PEM files. They apply only to connections to the registry. */
export interface TlsFiles {
  /** A client certificate, followed by any intermediates. It requires `keyFile`. */
  certFile?: string;
  keyFile?: string;
  /** The only certificate authorities to trust. */
  caFile?: string;
}

/** PEM text, under the names that Node's TLS options use. */
export type TlsMaterial = Partial<Record<'cert' | 'key' | 'ca', string>>;

/** Reads the files for each request, because certificates are renewed in place. */
export class TlsLoader {
  /** The result of the last successful `loadMaterial`. */
  lastMaterial: TlsMaterial = {};

  constructor(private readonly files: TlsFiles) {
    if (!files.certFile === !files.keyFile) return;
    throw new RollcallError(
      'invalid_settings',
      'Set both ROLLCALL_CLIENT_CERT_FILE and ROLLCALL_CLIENT_KEY_FILE, or neither.',
    );
  }

  /** Node pools connections by their TLS options, so new contents lead to a new connection. */
  async loadMaterial(): Promise<TlsMaterial> {
    const [cert, key, ca] = await Promise.all([
      readPemFile('ROLLCALL_CLIENT_CERT_FILE', this.files.certFile),
      readPemFile('ROLLCALL_CLIENT_KEY_FILE', this.files.keyFile),
      readPemFile('ROLLCALL_CA_FILE', this.files.caFile),
    ]);
    if (cert && key && (cert !== this.lastMaterial.cert || key !== this.lastMaterial.key))
      await assertKeyPair(cert, key);
    return (this.lastMaterial = { cert, key, ca });
  }
}

async function readPemFile(settingName: string, path?: string): Promise<string | undefined> {
  if (!path) return undefined;
  const text = await readFile(path, 'utf8').catch((error: Error) => {
    throw new RollcallError('invalid_settings', `Cannot read ${settingName}: ${error.message}.`);
  });
  if (text.includes('-----BEGIN ')) return text;
  throw new RollcallError('invalid_settings', `${settingName} (${path}) is not a PEM file.`);
}

async function assertKeyPair(cert: string, key: string): Promise<void> {
  const { createPrivateKey, X509Certificate } = await import('node:crypto');
  try {
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey({ key, passphrase: '' })))
      throw new Error('the key does not match');
  } catch (error) {
    throw new RollcallError(
      'invalid_settings',
      `ROLLCALL_CLIENT_CERT_FILE and ROLLCALL_CLIENT_KEY_FILE must be a certificate and its unencrypted key: ${getErrorMessage(error)}.`,
    );
  }
}
