import { MAX_CONCURRENT_TRANSFERS } from '../../../src/dns/server/transfers.js';
import { decodeResponse, encodeQuery, TYPES, ZONE } from '../../support/dns-client.js';
import { DnsFixture, INTERNAL_ADDRESS } from '../../support/dns-fixture.js';

const AXFR = encodeQuery('', 'AXFR');

function createFixture(
  agentCount: number,
  order = Array.from({ length: agentCount }, (_, n) => n),
) {
  const fixture = new DnsFixture();
  for (const n of order) {
    const host = `${'long-'.repeat(11)}${n}.${'name-'.repeat(12)}x.example.com`;
    fixture.register(`agent-${n}`, `https://${host}/`, [], { priority: n % 100 === 0 ? 1 : 10 });
  }
  return fixture;
}

test('transfers are refused by default, and for sources that are not in the allow-list', () => {
  const closed = new DnsFixture({ ROLLCALL_DNS_TRANSFER_ALLOW: '' });
  expect(closed.queryTcp('', 'AXFR').code).toBe('REFUSED');
  expect(closed.queryTcp('', 'IXFR', INTERNAL_ADDRESS, { serial: 0 }).code).toBe('REFUSED');
  expect(new DnsFixture().queryTcp('', 'AXFR', '127.0.0.3').code).toBe('REFUSED');
});

test('AXFR for a name below the apex returns NOTAUTH', () => {
  expect(createFixture(1).queryTcp('agent-0', 'AXFR').code).toBe('NOTAUTH');
});

test('IXFR without a serial returns FORMERR', () => {
  expect(createFixture(1).queryTcp('', 'IXFR').code).toBe('FORMERR');
});

test('over UDP, AXFR returns NOTIMP and IXFR returns only the SOA', () => {
  const fixture = createFixture(1);
  expect(fixture.queryUdp(AXFR)?.code).toBe('NOTIMP');
  expect(fixture.queryUdp(encodeQuery('', 'IXFR', { serial: 1 }))?.answers).toMatchObject([
    { serial: 2 },
  ]);
});

test.each([
  [10, 9, true],
  [10, 10, false],
  [10, 11, false],
  [2 ** 32 + 1, 2 ** 32 - 1, true],
])('at change %i, IXFR from serial %i is the whole zone: %s', (seq, serial, isFullTransfer) => {
  const fixture = createFixture(1);
  fixture.follower.position.seq = seq;
  const zoneRecords = fixture.transferZone();
  expect(zoneRecords[0]).toMatchObject({ type: TYPES.SOA, serial: seq % 2 ** 32 });
  expect(fixture.queryTcp('', 'IXFR', INTERNAL_ADDRESS, { serial }).answers).toEqual(
    isFullTransfer ? zoneRecords : [zoneRecords[0]],
  );
});

test('a transfer is a consistent snapshot, between two copies of its SOA', () => {
  const fixture = createFixture(200);
  const before = fixture.transferZone();
  const records = [];
  let messageCount = 0;
  for (const message of fixture.getTcpMessages(AXFR)) {
    records.push(...decodeResponse(message).answers);
    fixture.put(`agent-${199 - messageCount++}`, undefined);
  }
  expect(messageCount).toBeGreaterThan(2);
  expect(records).toEqual(before);
  expect(records.at(-1)).toEqual(records[0]);
});

test('a set too large for one message keeps its best records, the same on every replica', () => {
  const reversed = Array.from({ length: 500 }, (_, n) => 499 - n);
  const [first, second] = [createFixture(500), createFixture(500, reversed)].map((fixture) =>
    fixture
      .transferZone()
      .filter(({ name, type }) => name === `_a2a._tcp.${ZONE}` && type === TYPES.SRV),
  );
  expect(first).toEqual(second);
  expect(first?.length).toBeGreaterThan(350);
  expect(first?.length).toBeLessThan(450);
  expect(first?.filter(({ priority }) => priority === 1)).toHaveLength(5);
});

test('concurrent transfers are limited, and an aborted one releases its slot', () => {
  const fixture = createFixture(1);
  const transfers = Array.from({ length: MAX_CONCURRENT_TRANSFERS }, () => {
    const messages = fixture.getTcpMessages(AXFR)[Symbol.iterator]();
    messages.next();
    return messages;
  });
  expect(fixture.queryTcp('', 'AXFR').code).toBe('REFUSED');
  transfers[0]?.return?.();
  expect(fixture.queryTcp('', 'AXFR').code).toBe('NOERROR');
});
