import * as fc from 'fast-check';
import { appendTsigRecord, readSignedMessage } from '../../../src/dns/wire/tsig-record.js';
import type { SignedMessage, TsigRecord } from '../../../src/dns/wire/tsig-record.js';
import { signRequest, TSIG_ERROR, verifyResponse } from '../../../src/dns/wire/tsig.js';
import { Settings } from '../../../src/platform/config/settings.js';
import type { TsigKey } from '../../../src/platform/config/tsig-keys.js';
import { decodeResponse, encodeQuery } from '../../support/dns-client.js';
import { DnsFixture, INTERNAL_ADDRESS } from '../../support/dns-fixture.js';

// test/interop checks the MACs against dig, NSD and Knot.
const SECRET = Buffer.alloc(32, 'a').toString('base64');
const OTHER_SECRET = Buffer.alloc(32, 'b').toString('base64');
const KEYS = `hmac-sha256:first:${SECRET},hmac-sha512:second_key.example.:${OTHER_SECRET}`;
const SOA_QUERY = encodeQuery('', 'SOA');
const AXFR_QUERY = encodeQuery('', 'AXFR');

const fixture = new DnsFixture({ ROLLCALL_DNS_TSIG_KEYS: KEYS });
const [key, secondKey] = fixture.settings.dns.tsigKeys as [TsigKey, TsigKey];

function parseKey(text: string): TsigKey {
  return new Settings({ ROLLCALL_DNS_TSIG_KEYS: text }).dns.tsigKeys[0] as TsigKey;
}

function sendOverTcp(packet: Buffer, source = INTERNAL_ADDRESS) {
  const [message] = fixture.getTcpMessages(packet, source);
  return {
    ...decodeResponse(message as Buffer),
    tsig: readSignedMessage(message as Buffer)?.tsig,
  };
}

function signWithEdit(edit: (tsig: TsigRecord) => Partial<TsigRecord>): Buffer {
  const { message, tsig } = readSignedMessage(signRequest(SOA_QUERY, key).packet) as SignedMessage;
  return appendTsigRecord(message, { ...tsig, ...edit(tsig) });
}

afterEach(() => jest.restoreAllMocks());

test('each key authorizes a transfer, and signs its response', () => {
  for (const signingKey of [key, secondKey]) {
    const { packet, mac } = signRequest(AXFR_QUERY, signingKey);
    const { code, bytes } = sendOverTcp(packet);
    expect(code).toBe('NOERROR');
    expect(verifyResponse(bytes, signingKey, mac)).toBeUndefined();
  }
});

test('a transfer needs both a signature and an allowed address', () => {
  expect(sendOverTcp(AXFR_QUERY).code).toBe('REFUSED');
  expect(fixture.queryUdp(encodeQuery('', 'IXFR', { serial: 0 }))?.code).toBe('REFUSED');
  expect(sendOverTcp(signRequest(AXFR_QUERY, key).packet, '127.0.0.3').code).toBe('REFUSED');
});

test('an unsigned lookup gets an unsigned response', () => {
  expect(sendOverTcp(SOA_QUERY)).toMatchObject({ code: 'NOERROR', tsig: undefined });
});

test.each([
  ['an unknown name', `hmac-sha256:third:${SECRET}`, TSIG_ERROR.BADKEY],
  ['another algorithm', `hmac-sha384:first:${SECRET}`, TSIG_ERROR.BADKEY],
  ['another secret', `hmac-sha256:first:${OTHER_SECRET}`, TSIG_ERROR.BADSIG],
])('a key with %s gets NOTAUTH without a MAC', (_, keyText, error) => {
  expect(sendOverTcp(signRequest(AXFR_QUERY, parseKey(keyText)).packet)).toMatchObject({
    code: 'NOTAUTH',
    answers: [],
    tsig: { error, mac: '' },
  });
});

test('a signed query gets BADKEY from a server without keys', () => {
  const response = new DnsFixture().queryUdp(signRequest(SOA_QUERY, key).packet);
  expect(readSignedMessage(response?.bytes as Buffer)?.tsig.error).toBe(TSIG_ERROR.BADKEY);
});

test.each([
  [-301, 'NOTAUTH', TSIG_ERROR.BADTIME],
  [-300, 'NOERROR', 0],
  [300, 'NOERROR', 0],
  [301, 'NOTAUTH', TSIG_ERROR.BADTIME],
])("if the client's clock is off by %i s, the response is a signed %s", (offset, code, error) => {
  const serverSeconds = 2 ** 32 + 1000;
  const setTime = (seconds: number) => jest.spyOn(Date, 'now').mockReturnValue(seconds * 1000);
  setTime(serverSeconds + offset);
  const { packet, mac } = signRequest(SOA_QUERY, key);
  setTime(serverSeconds);
  const response = sendOverTcp(packet);
  setTime(serverSeconds + offset);

  const otherData = error ? '\x00\x01\x00\x00\x03\xe8' : '';
  expect(response).toMatchObject({ code, tsig: { error, otherData } });
  expect(verifyResponse(response.bytes, key, mac)).toBeUndefined();
});

test.each([
  [0, 'FORMERR', undefined],
  [15, 'FORMERR', undefined],
  [16, 'NOTAUTH', TSIG_ERROR.BADTRUNC],
  [33, 'FORMERR', undefined],
])('a MAC of %i bytes gets %s', (length, code, error) => {
  const response = sendOverTcp(signWithEdit(({ mac }) => ({ mac: `${mac}x`.slice(0, length) })));
  expect([response.code, response.tsig?.error]).toEqual([code, error]);
});

test('a TSIG record that is repeated, or is not the last record, gets FORMERR', () => {
  const { packet } = signRequest(SOA_QUERY, key);
  const withOpt = Buffer.concat([packet, encodeQuery('', 'SOA', { edns: 512 }).subarray(-11)]);
  withOpt.writeUInt16BE(2, 10);
  expect(sendOverTcp(withOpt).code).toBe('FORMERR');
  expect(sendOverTcp(signRequest(packet, key).packet).code).toBe('FORMERR');
});

test('the key name is not case-sensitive, and a forwarder may change the message id', () => {
  const packet = signWithEdit(({ keyName }) => ({ keyName: keyName.toUpperCase() }));
  packet.writeUInt16BE(1, 0);
  expect(sendOverTcp(packet)).toMatchObject({
    code: 'NOERROR',
    header: { id: 1 },
    tsig: { originalId: 7400 },
  });
});

test('a truncated UDP response has room for its signature', () => {
  const largeFixture = new DnsFixture({ ROLLCALL_DNS_TSIG_KEYS: KEYS });
  for (let n = 0; n < 20; n++) largeFixture.register(`a${n}`, `https://a${n}.example.com/`, []);
  const { packet, mac } = signRequest(encodeQuery('_a2a._tcp', 'SRV'), secondKey);
  const response = largeFixture.queryUdp(packet);
  expect(response?.header.tc).toBe(1);
  expect(response?.bytes.length).toBeLessThanOrEqual(512);
  expect(verifyResponse(response?.bytes as Buffer, secondKey, mac)).toBeUndefined();
});

test('no change to a byte of a signed request causes an exception or a transfer', async () => {
  const { packet } = signRequest(encodeQuery('', 'IXFR', { serial: 0, edns: 1232 }), key);
  // The message id is not signed. Bit 0x20 only changes the case of a name.
  const anyOffset = fc.integer({ min: 2, max: packet.length - 1 });
  const anyMask = fc.integer({ min: 1, max: 255 }).filter((mask) => mask !== 0x20);
  const property = fc.property(anyOffset, anyMask, (offset, mask) => {
    const changed = Buffer.from(packet);
    changed.writeUInt8(packet.readUInt8(offset) ^ mask, offset);
    const [message] = fixture.getTcpMessages(changed);
    expect(message?.readUInt16BE(6) ?? 0).toBe(0);
  });
  await fc.assert(property, { numRuns: 1500, seed: 8945 });
});

test.each([
  [`first:${SECRET}`, 'entry 1 must have the format algorithm:name:secret'],
  [`hmac-md5:first:${SECRET}`, 'entry 1 must start with one of hmac-sha1'],
  [`hmac-sha256:${SECRET}:first`, 'entry 1 must have a key name'],
  [`hmac-sha256:first:${SECRET}!`, 'entry 1 must have a base64 secret'],
  ['hmac-sha256:first:c2hvcnQ=', 'entry 1 must have a base64 secret of at least 16 bytes'],
  [`${KEYS},hmac-sha1:FIRST:${SECRET}`, 'entry 3 repeats the key name "first"'],
])('ROLLCALL_DNS_TSIG_KEYS=%s is rejected without its secret', (text, message) => {
  expect(() => parseKey(text)).toThrow(`ROLLCALL_DNS_TSIG_KEYS ${message}`);
  expect(() => parseKey(text)).not.toThrow(SECRET);
});
