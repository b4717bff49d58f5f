import {
  prefixLength8,
  prefixLength16,
  encodeUint16,
  encodeUtf8,
  type Bytes,
} from '../wire/bytes.js';
import type { Target } from './hosts.js';

/** From RFC 9460, then the private keys of DNS-AID. They must be written in ascending order. */
const PARAMETER_KEY = { mandatory: 0, alpn: 1, port: 3, cardUrl: 65_400, cardDigest: 65_401 };

export function encodeServiceBinding(priority: number, { name, port }: Target): Bytes {
  return encodeUint16(priority) + name + encodeParameter(PARAMETER_KEY.port, encodeUint16(port));
}

/** The SVCB record data of an agent, as DNS-AID specifies it. */
export function encodeAgentBinding(
  priority: number,
  { name, port }: Target,
  card: { url: string; digest: string },
): Bytes {
  return [
    encodeUint16(priority),
    name,
    encodeParameter(
      PARAMETER_KEY.mandatory,
      encodeUint16(PARAMETER_KEY.alpn) + encodeUint16(PARAMETER_KEY.port),
    ),
    encodeParameter(PARAMETER_KEY.alpn, prefixLength8('a2a')),
    encodeParameter(PARAMETER_KEY.port, encodeUint16(port)),
    encodeParameter(PARAMETER_KEY.cardUrl, encodeUtf8(card.url)),
    encodeParameter(
      PARAMETER_KEY.cardDigest,
      Buffer.from(card.digest, 'hex').toString('base64url'),
    ),
  ].join('');
}

function encodeParameter(key: number, value: Bytes): Bytes {
  return encodeUint16(key) + prefixLength16(value);
}
