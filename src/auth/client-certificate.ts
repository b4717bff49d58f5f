import type { Socket } from 'node:net';
import { TLSSocket, type PeerCertificate } from 'node:tls';

/** The names in a certificate, as claims that a grant can match. */
export type CertificateNames = Record<'uri' | 'dns' | 'email' | 'cn' | 'o' | 'ou', string[]>;

export interface ClientCertificate {
  names: CertificateNames;
  /** Milliseconds since the epoch. */
  expiresAt: number;
}

const certificateBySocket = new WeakMap<Socket, ClientCertificate | null>();

/** Returns the peer certificate of `socket` if it chains to the client CA and is unexpired. */
export function getClientCertificate(socket: Socket): ClientCertificate | undefined {
  if (!(socket instanceof TLSSocket) || !socket.authorized) return undefined;
  let certificate = certificateBySocket.get(socket);
  if (certificate === undefined)
    certificateBySocket.set(socket, (certificate = readPeerCertificate(socket)));
  return certificate && Date.now() < certificate.expiresAt ? certificate : undefined;
}

function readPeerCertificate(socket: TLSSocket): ClientCertificate | null {
  const peer = socket.getPeerCertificate() as Partial<PeerCertificate> | null;
  // Node sets `authorized` on a resumed TLS 1.3 session even if it never had a certificate.
  if (!peer?.valid_to) return null;

  const { subject, subjectaltname = '' } = peer;
  // Node serialises a name that contains a comma or a quote as a JSON string, with the comma
  // escaped.
  const getAltNames = (prefix: string): string[] =>
    subjectaltname
      .split(', ')
      .filter((entry) => entry.startsWith(prefix))
      .map((entry) => entry.slice(prefix.length))
      .map((name) => (name.startsWith('"') ? (JSON.parse(name) as string) : name));
  return {
    names: {
      uri: getAltNames('URI:'),
      dns: getAltNames('DNS:'),
      email: getAltNames('email:'),
      cn: [subject?.CN ?? []].flat(),
      o: [subject?.O ?? []].flat(),
      ou: [subject?.OU ?? []].flat(),
    },
    expiresAt: Date.parse(peer.valid_to),
  };
}
