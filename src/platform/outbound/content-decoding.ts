import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { getErrorCode, getErrorMessage } from '../../common/problem.js';
import { OutboundError } from './outbound-error.js';
import type { TransportResponse } from './transport.js';

/** An application and its proxy may each compress a response. */
const MAX_CODINGS = 2;
/** 8 MiB, as in RFC 9659. The default would let a response allocate 128 MiB. */
const ZSTD_PARAMS = { [zlib.constants.ZSTD_d_windowLogMax]: 23 };
const ZLIB_METHOD_DEFLATE = 8;

type Decoder = (body: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const DECODER_BY_CODING = new Map<string, Decoder>([
  ['gzip', promisify(zlib.gunzip)],
  ['x-gzip', promisify(zlib.gunzip)],
  ['br', promisify(zlib.brotliDecompress)],
  [
    'zstd',
    (body, options) => promisify(zlib.zstdDecompress)(body, { ...options, params: ZSTD_PARAMS }),
  ],
  // Some servers omit the zlib header (RFC 9110, 8.4.1.2).
  [
    'deflate',
    (body, options) =>
      promisify(hasZlibHeader(body) ? zlib.inflate : zlib.inflateRaw)(body, options),
  ],
]);

/**
 * Reverses `Content-Encoding`, which object stores send even if the request accepts none. An unknown
 * coding, such as the common mistake `utf-8`, is ignored.
 */
export async function decodeContent(
  response: TransportResponse,
  maxBytes: number,
): Promise<TransportResponse> {
  const header = response.headers['content-encoding'];
  let { body } = response;
  if (!header || body.length === 0) return response;
  const codings = String(header).toLowerCase().split(',');
  const decoders = codings.flatMap((coding) => DECODER_BY_CODING.get(coding.trim()) ?? []);
  try {
    if (decoders.length > MAX_CODINGS) throw new Error(`it has more than ${MAX_CODINGS} codings`);
    for (const decode of decoders.toReversed())
      body = await decode(body, { maxOutputLength: maxBytes });
  } catch (error) {
    throw getErrorCode(error) === 'ERR_BUFFER_TOO_LARGE'
      ? new OutboundError('reply_too_large', `it is larger than ${maxBytes} bytes when decoded`)
      : new OutboundError(
          'network_error',
          `its Content-Encoding cannot be decoded: ${getErrorMessage(error)}`,
        );
  }
  return { ...response, body };
}

function hasZlibHeader(body: Buffer): boolean {
  return ((body[0] ?? 0) & 0x0f) === ZLIB_METHOD_DEFLATE;
}
