import {
  brotliCompressSync,
  deflateRawSync,
  deflateSync,
  gzipSync,
  zstdCompressSync,
} from 'node:zlib';
import * as fc from 'fast-check';
import { decodeContent } from '../../../src/platform/outbound/content-decoding.js';
import { useMocks } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';

const startMock = useMocks();
const createClient = useOutbound();
const ENCODERS: [string, (body: Uint8Array) => Buffer][] = [
  ['gzip', gzipSync],
  ['X-GZIP', gzipSync],
  ['br', brotliCompressSync],
  ['zstd', zstdCompressSync],
  ['deflate', deflateSync],
  ['deflate', deflateRawSync],
  ['gzip, br', (body) => brotliCompressSync(gzipSync(body))],
];

async function fetchEncoded(coding: string, body: Buffer) {
  const server = await startMock(
    (_, response) => void response.writeHead(200, { 'content-encoding': coding }).end(body),
  );
  return createClient().request(buildOutboundRequest(server.url, { maxBytes: 1000 }));
}

describe.each(ENCODERS)('Content-Encoding: %s', (coding, encode) => {
  test('is decoded, up to exactly maxBytes', async () => {
    const body = Buffer.alloc(1000, 'a');
    expect((await fetchEncoded(coding, encode(body))).body).toEqual(body);
  });

  test('fails if the decoded body exceeds maxBytes', async () => {
    await expect(fetchEncoded(coding, encode(Buffer.alloc(1001)))).rejects.toMatchObject({
      failure: 'reply_too_large',
    });
  });
});

test.each([
  ['an unknown coding', 'utf-8', 'text'],
  ['an empty body', 'gzip', ''],
])('%s is returned unchanged', async (_title, coding, text) => {
  expect(String((await fetchEncoded(coding, Buffer.from(text))).body)).toBe(text);
});

test.each([
  ['a corrupt body', 'gzip', Buffer.from('text')],
  ['three codings', 'gzip, gzip, gzip', gzipSync(gzipSync(gzipSync('text')))],
])('%s fails with an error that names Content-Encoding', async (_title, coding, body) => {
  await expect(fetchEncoded(coding, body)).rejects.toThrow('Content-Encoding');
});

test('decoding reverses each encoding of any body', async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.uint8Array(),
      fc.constantFrom(...ENCODERS),
      async (bytes, [coding, encode]) => {
        const response = {
          status: 200,
          headers: { 'content-encoding': coding },
          body: encode(bytes),
        };
        expect([...(await decodeContent(response, 1000)).body]).toEqual([...bytes]);
      },
    ),
  );
});
