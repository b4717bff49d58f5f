import { Settings } from '../../../src/platform/config/settings.js';
import { ZONE } from '../../support/dns-client.js';
import { DnsFixture, EXTERNAL_ADDRESS } from '../../support/dns-fixture.js';

test('secondaries are addresses, with or without a port', () => {
  const { dns } = new Settings({
    ROLLCALL_DNS_NOTIFY: '192.0.2.1, 192.0.2.2:5353,2001:db8::1 [2001:db8::2]:54',
  });
  expect(dns.notify).toEqual([
    { host: '192.0.2.1', port: 53 },
    { host: '192.0.2.2', port: 5353 },
    { host: '2001:db8::1', port: 53 },
    { host: '2001:db8::2', port: 54 },
  ]);
});

test('ROLLCALL_DNS_INTERNAL=none makes every source external', () => {
  expect(new Settings({ ROLLCALL_DNS_INTERNAL: 'none' }).dns.internal).toEqual([]);
});

test.each([
  ['ROLLCALL_DNS_NOTIFY', 'ns.example.com'],
  ['ROLLCALL_DNS_NOTIFY', '192.0.2.1:70000'],
  ['ROLLCALL_DNS_NAMESERVERS', 'https://ns.example.com'],
  ['ROLLCALL_DNS_NAMESERVERS', `ns1.${ZONE}`],
  ['ROLLCALL_DNS_TRANSFER_ALLOW', 'everyone'],
  ['ROLLCALL_DNS_TTL', '5s'],
])('%s=%s is rejected with an error that names the setting', (name, value) => {
  expect(() => new DnsFixture({ [name]: value })).toThrow(name);
});

test('the zone uses the configured name servers and TTL', () => {
  const fixture = new DnsFixture({
    ROLLCALL_DNS_NAMESERVERS: 'NS1.example.com., 192.0.2.53',
    ROLLCALL_DNS_TTL: '30',
  });
  const addressName = `192-0-2-53.ip.hosts.${ZONE}`;
  expect(new Set(fixture.queryTcp('', 'NS').answers.map(({ ns }) => ns))).toEqual(
    new Set(['ns1.example.com', addressName]),
  );
  expect(fixture.queryTcp('', 'SOA').answers).toMatchObject([
    { primary: 'ns1.example.com', ttl: 30, minimum: 30 },
  ]);
  expect(fixture.queryTcp(`${addressName}.`, 'A', EXTERNAL_ADDRESS).answers).toMatchObject([
    { address: '192.0.2.53', ttl: 30 },
  ]);
});
