import * as fc from 'fast-check';
import { decodeResponse, encodeQuery, TYPES, ZONE } from '../../support/dns-client.js';
import { DnsFixture, INTERNAL_ADDRESS, EXTERNAL_ADDRESS } from '../../support/dns-fixture.js';

const SERVICE = '_a2a._tcp.sorting';
const plainQuery = encodeQuery(SERVICE, 'SRV');
const ednsQuery = encodeQuery(SERVICE, 'SRV', { edns: 1232 });
const optRecord = ednsQuery.subarray(plainQuery.length);
const fixture = new DnsFixture();
for (let n = 0; n < 30; n++) fixture.register(`sorter-${n}`, `http://192.0.2.${n}/`, ['sorting']);

/** Returns a copy of `packet` with `bytes` written at `offset`. */
function replaceBytes(packet: Buffer, offset: number, ...bytes: number[]) {
  const copy = Buffer.from(packet);
  copy.set(bytes, offset);
  return copy;
}

function withName(...name: (number | string)[]) {
  const parts = name.map((part) =>
    typeof part === 'number' ? Buffer.of(part) : Buffer.from(part),
  );
  return Buffer.concat([plainQuery.subarray(0, 12), ...parts, plainQuery.subarray(-4)]);
}

function withOptions(...bytes: number[]) {
  return Buffer.concat([
    replaceBytes(ednsQuery, ednsQuery.length - 1, bytes.length),
    Buffer.from(bytes),
  ]);
}

test.each([
  ['no question', replaceBytes(plainQuery.subarray(0, 12), 5, 0), 'FORMERR'],
  ['a question that is counted but absent', plainQuery.subarray(0, 12), 'FORMERR'],
  ['65,535 of everything in 12 bytes', Buffer.alloc(12).fill(0xff, 4), 'FORMERR'],
  [
    'two questions',
    Buffer.concat([replaceBytes(plainQuery, 5, 2), plainQuery.subarray(12)]),
    'FORMERR',
  ],
  ['a truncated question', plainQuery.subarray(0, -1), 'FORMERR'],
  ['bytes after the question', Buffer.concat([plainQuery, Buffer.of(0)]), 'FORMERR'],
  ['a name that points at itself', withName(0xc0, 12), 'FORMERR'],
  ['a label of 64 bytes', withName(64, 'a'.repeat(64), 0), 'FORMERR'],
  ['a name of 257 bytes', withName(`\x3f${'a'.repeat(63)}`.repeat(4), 0), 'FORMERR'],
  ['two OPT records', Buffer.concat([replaceBytes(ednsQuery, 11, 2), optRecord]), 'FORMERR'],
  ['OPT among the answers', replaceBytes(ednsQuery, 7, 1, 0, 0, 0, 0), 'FORMERR'],
  [
    'OPT with a name',
    Buffer.concat([replaceBytes(plainQuery, 11, 1), Buffer.from('\x01a'), optRecord]),
    'FORMERR',
  ],
  ['an option longer than its record', withOptions(0, 10, 0, 9, 1), 'FORMERR'],
  ['a question for OPT', encodeQuery(SERVICE, 'EDNS'), 'FORMERR'],
  ['an unknown option', withOptions(0xfd, 0xe9, 0, 1, 7), 'NOERROR'],
  ['EDNS version 1', encodeQuery(SERVICE, 'SRV', { edns: 1232, ednsVersion: 1 }), 'BADVERS'],
  ['an update', encodeQuery('', 'SOA', { opcode: 5 }), 'NOTIMP'],
  ['a NOTIFY', encodeQuery('', 'SOA', { opcode: 4 }), 'NOTIMP'],
  ['the CHAOS class', encodeQuery(SERVICE, 'SRV', { class: 3 }), 'REFUSED'],
  ['another zone', encodeQuery('example.com.', 'A'), 'REFUSED'],
  ['the root', encodeQuery('.', 'NS'), 'REFUSED'],
  ['the parent zone', encodeQuery('internal.', 'NS'), 'REFUSED'],
  ['a name with the zone as a string suffix', encodeQuery(`secret-${ZONE}.`, 'A'), 'REFUSED'],
  ['the encoded zone name inside a label', withName(8, 'x\x06agents\x08internal', 0), 'REFUSED'],
  ['dots inside a label', withName(17, SERVICE, '\x06agents\x08internal', 0), 'NXDOMAIN'],
])('%s', (_, packet, code) => {
  const isAnswered = code === 'NOERROR' || code === 'NXDOMAIN';
  const header = { id: packet.readUInt16BE(0), qr: 1, aa: Number(isAnswered), ra: 0 };
  expect(fixture.queryUdp(packet)).toMatchObject({ code, header });
});

test('a response, or a packet shorter than a header, is ignored', () => {
  expect(fixture.queryUdp(replaceBytes(plainQuery, 2, 0x80))).toBeUndefined();
  expect(fixture.queryUdp(plainQuery.subarray(0, 11))).toBeUndefined();
});

test('OPT is returned only if sent, with version 0, the DO bit, and no other flag or option', () => {
  expect(fixture.queryUdp(plainQuery)?.opt).toBeUndefined();
  const allFlagsQuery = replaceBytes(
    withOptions(0xfd, 0xe9, 0, 0),
    plainQuery.length + 7,
    0xff,
    0xff,
  );
  expect(fixture.queryUdp(allFlagsQuery)?.opt).toMatchObject({
    class: 1232,
    ttl: 0x8000,
    rdata: [],
  });
  const futureVersionQuery = encodeQuery(SERVICE, 'SRV', { edns: 1232, ednsVersion: 9 });
  expect(fixture.queryUdp(futureVersionQuery)).toMatchObject({ opt: { version: 0 }, answers: [] });
});

test.each([
  ['an option longer than its record', withOptions(0, 10, 0, 9, 1)],
  ['no question', Buffer.concat([replaceBytes(ednsQuery.subarray(0, 12), 5, 0), optRecord])],
])('FORMERR for %s includes an OPT record', (_, packet) => {
  expect(fixture.queryUdp(packet)).toMatchObject({ code: 'FORMERR', opt: { version: 0 } });
});

test('a UDP response fits the advertised size, clamped to between 512 and 1232', async () => {
  const property = fc.property(fc.nat(2000), (edns) => {
    const { length } = fixture.queryUdp(encodeQuery(SERVICE, 'SRV', { edns }))?.bytes ?? [];
    const limit = Math.min(Math.max(edns, 512), 1232);
    expect(length).toBeLessThanOrEqual(limit);
    expect(length).toBeGreaterThan(limit - 60);
  });
  await fc.assert(property);
});

test('glue records are omitted before answers, without setting TC', () => {
  const smallFixture = new DnsFixture();
  for (let n = 0; n < 6; n++)
    smallFixture.register(`sorter-${n}`, `http://192.0.2.${n}/`, ['sorting']);
  const response = smallFixture.queryUdp(plainQuery);
  expect([response?.header.tc, response?.answers.length, response?.additionals.length]).toEqual([
    0, 6, 2,
  ]);
});

test('ANY gets one small record', () => {
  expect(fixture.queryUdp(encodeQuery(SERVICE, 'ANY'))?.answers).toMatchObject([
    { type: TYPES.HINFO, data: Buffer.from('\x07RFC8482\0') },
  ]);
});

test('before the registry has loaded, the response is SERVFAIL with the extended error "not ready"', () => {
  const loadingFixture = new DnsFixture();
  loadingFixture.follower.isLoaded = false;
  for (const type of ['SRV', 'AXFR'] as const) {
    expect(loadingFixture.queryTcp('', type, INTERNAL_ADDRESS, { edns: 1232 })).toMatchObject({
      code: 'SERVFAIL',
      opt: { rdata: [{ infoCode: 14 }] },
    });
  }
});

test('an exception in a lookup is logged and answered with SERVFAIL', () => {
  const failingFixture = new DnsFixture();
  const logError = jest.spyOn(failingFixture.logger, 'error').mockReturnValue();
  jest.spyOn(failingFixture.zone, 'lookUpName').mockImplementation(() => {
    throw new Error('A bug');
  });
  expect(failingFixture.queryUdp(plainQuery)?.code).toBe('SERVFAIL');
  expect(logError).toHaveBeenCalledTimes(1);
});

describe('the rate limit', () => {
  function sendBurst(limitedFixture: DnsFixture, source: string) {
    return Array.from({ length: 200 }, () => limitedFixture.queryUdp(ednsQuery, source));
  }
  const isAnswered = (response) => response?.code === 'NXDOMAIN';

  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  test('external queries over the burst are dropped, or get a TC response no larger than the query', () => {
    const limitedFixture = new DnsFixture({ ROLLCALL_DNS_RATE_LIMIT: '10' });
    const excess = sendBurst(limitedFixture, EXTERNAL_ADDRESS).filter(
      (response) => !isAnswered(response),
    );
    const truncated = excess.filter((response) => response !== undefined);
    expect(excess).toHaveLength(180);
    expect(new Set(truncated.map(({ header, bytes }) => `${header.tc} ${bytes.length}`))).toEqual(
      new Set([`1 ${ednsQuery.length}`]),
    );
    expect(limitedFixture.counters).toEqual({
      queries: { udp: { NXDOMAIN: 20 }, tcp: {} },
      rateLimited: { truncated: truncated.length, dropped: 180 - truncated.length },
    });
    expect(limitedFixture.queryTcp(SERVICE, 'SRV', EXTERNAL_ADDRESS).code).toBe('NXDOMAIN');

    jest.advanceTimersByTime(1000);
    expect(sendBurst(limitedFixture, EXTERNAL_ADDRESS).filter(isAnswered)).toHaveLength(10);
  });

  test.each([
    ['192.0.2.1', '192.0.2.200', 0],
    ['192.0.2.1', '::ffff:192.0.2.1', 0],
    ['192.0.2.1', '198.51.100.1', 20],
    ['2001:db8:0:1::1', '2001:db8:0:ff::1', 0],
    ['2001:db8:0:1::1', '2001:db8:0:100::1', 20],
    [EXTERNAL_ADDRESS, INTERNAL_ADDRESS, 200],
    [EXTERNAL_ADDRESS, `::ffff:${INTERNAL_ADDRESS}`, 200],
  ])('after a burst from %s, %s is answered %i times', (first, second, count) => {
    const limitedFixture = new DnsFixture({ ROLLCALL_DNS_RATE_LIMIT: '10' });
    sendBurst(limitedFixture, first);
    expect(sendBurst(limitedFixture, second).filter(isAnswered)).toHaveLength(count);
  });
});

test('fuzzing: no packet causes an exception or an invalid response, and no response is answered', async () => {
  const seeds = [
    plainQuery,
    ednsQuery,
    withOptions(0, 8, 0, 7, 0, 1, 24, 0, 192, 0, 2),
    encodeQuery('sorter-1', 'SVCB', { edns: 4096 }),
    encodeQuery('192-0-2-1.ip.hosts', 'A'),
    encodeQuery('', 'IXFR', { serial: 2 ** 31, edns: 512 }),
  ];
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 2, 12, 41, 63, 64, 0xc0, 0xff));
  const mutatedPacket = fc
    .tuple(
      fc.constantFrom(...seeds),
      fc.array(fc.tuple(fc.nat(), fc.nat(1), fc.array(byte, { maxLength: 1 })), { maxLength: 4 }),
    )
    .map(([seed, splices]) => {
      const bytes = [...seed];
      for (const [offset, removed, added] of splices)
        bytes.splice(offset % (bytes.length + 1), removed, ...added);
      return Buffer.from(bytes);
    });
  const randomPacket = fc
    .uint8Array({ maxLength: 600, size: 'max' })
    .map((bytes) => Buffer.from(bytes));
  const client = fixture.clients.getClient(INTERNAL_ADDRESS);
  const codes = new Set<string>();

  const property = fc.property(
    fc.oneof({ arbitrary: mutatedPacket, weight: 9 }, { arbitrary: randomPacket, weight: 1 }),
    (packet) => {
      const response = fixture.responder.handleUdpQuery(packet, client);
      const isQuery = packet.length >= 12 && packet.readUInt8(2) < 0x80;
      if (!response || !isQuery) return !response && !isQuery;
      const { code, header, opt: edns } = decodeResponse(response);
      codes.add(code);
      return (
        header.id === packet.readUInt16BE(0) &&
        response.length <= (edns ? 1232 : 512) &&
        fixture.responder.handleUdpQuery(response, client) === undefined
      );
    },
  );
  await fc.assert(property, { numRuns: Number(process.env.DNS_FUZZ_RUNS ?? 5000) });
  expect([...codes]).toEqual(
    expect.arrayContaining(['NOERROR', 'NXDOMAIN', 'FORMERR', 'REFUSED', 'NOTIMP']),
  );
});
