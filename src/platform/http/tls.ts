import type { Server, ServerOptions } from 'node:https';
import type { Duplex } from 'node:stream';
import { OperatorError } from '../../common/operator-error.js';
import {
  parseCertificates,
  validateTlsMaterial,
  type TlsMaterial,
} from '../../common/tls-material.js';
import type { TlsSettings } from '../config/identity-settings.js';
import { readSettingFile, watchFiles } from '../config/watched-files.js';
import type { Logger } from '../telemetry/logger.js';

const HANDSHAKE_TIMEOUT_MS = 10_000;
const SETTING_BY_PART: Record<keyof TlsMaterial, string> = {
  cert: 'ROLLCALL_TLS_CERT_FILE',
  key: 'ROLLCALL_TLS_KEY_FILE',
  ca: 'ROLLCALL_TLS_CLIENT_CA_FILE',
};

/** The server's TLS configuration, which is reloaded when its files change. */
export class ServerTls {
  private constructor(
    private readonly settings: TlsSettings,
    private material: TlsMaterial,
  ) {}

  static async load(settings: TlsSettings): Promise<ServerTls> {
    return new ServerTls(settings, validateMaterial(await readMaterial(settings)));
  }

  get options(): ServerOptions {
    return {
      ...this.material,
      minVersion: 'TLSv1.3',
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      requestCert: this.material.ca !== undefined,
      // Enforced per request instead, because kubelet probes cannot present a certificate.
      rejectUnauthorized: false,
    };
  }

  /** Applies each change of the TLS files to `server`, until it closes. */
  watchCertificates(server: Server, logger: Logger): void {
    const connections = new Set<Duplex>();
    server.on('connection', (socket) => {
      connections.add(socket);
      socket.once('close', () => connections.delete(socket));
    });

    const stopWatching = watchFiles(
      {
        name: 'TLS files',
        contents: this.material,
        read: () => readMaterial(this.settings),
        apply: (material) => {
          const before = this.material;
          this.material = validateMaterial(material);
          server.setSecureContext(this.options);
          // A client certificate is verified only in the handshake, so its connection would outlive
          // its CA.
          if (hasRemovedCa(before, material)) for (const socket of connections) socket.destroy();
        },
      },
      logger,
    );
    server.once('close', stopWatching);
  }
}

async function readMaterial({
  certFile,
  keyFile,
  clientCaFile,
}: TlsSettings): Promise<TlsMaterial> {
  const readPart = async (part: keyof TlsMaterial, path: string): Promise<string> =>
    String(await readSettingFile(SETTING_BY_PART[part], path));
  return {
    cert: await readPart('cert', certFile),
    key: await readPart('key', keyFile),
    ca: clientCaFile && (await readPart('ca', clientCaFile)),
  };
}

function validateMaterial(material: TlsMaterial): TlsMaterial {
  const tlsError = validateTlsMaterial(material);
  if (tlsError) throw new OperatorError(`${SETTING_BY_PART[tlsError.part]} ${tlsError.message}.`);
  return material;
}

function hasRemovedCa(before: TlsMaterial, after: TlsMaterial): boolean {
  const getFingerprints = ({ ca = '' }: TlsMaterial): string[] =>
    parseCertificates(ca).map(({ fingerprint256 }) => fingerprint256);
  const retainedFingerprints = new Set(getFingerprints(after));
  return getFingerprints(before).some((fingerprint) => !retainedFingerprints.has(fingerprint));
}
