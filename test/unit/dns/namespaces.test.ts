import { TOP_K_SIZE } from '../../../src/dns/zone/instance-top-k.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { buildCard } from '../../support/cards.js';
import { encodeQuery, ZONE } from '../../support/dns-client.js';
import { DnsFixture, EXTERNAL_ADDRESS, INTERNAL_ADDRESS } from '../../support/dns-fixture.js';

const PROD_ADDRESS = '127.0.1.1';
const SERVICE = '_a2a._tcp.billing';

/** Each namespace has an internal agent `invoices`. Only `prod` has `dnsNetworks`. */
function createFixture(env?: Record<string, string>) {
  const fixture = new DnsFixture(env);
  fixture.putNamespace({ id: 'dev' });
  fixture.putNamespace({ id: 'prod', dnsNetworks: ['127.0.1.0/24'] });
  fixture.register('invoices', 'https://default.test/', ['billing']);
  fixture.register('dev/invoices', 'https://dev.test/', ['billing']);
  fixture.register('prod/invoices', 'https://prod.test/', ['billing']);
  return fixture;
}

function queryTargets(fixture: DnsFixture, name: string, source?: string) {
  return fixture.queryTcp(name, 'SRV', source).answers.map(({ target }) => target);
}

test.each([
  ['', INTERNAL_ADDRESS, ['default.test']],
  ['.default._ns', INTERNAL_ADDRESS, ['default.test']],
  ['.dev._ns', INTERNAL_ADDRESS, ['dev.test']],
  ['.DEV._NS', INTERNAL_ADDRESS, ['dev.test']],
  ['.prod._ns', INTERNAL_ADDRESS, []],
  ['.prod._ns', PROD_ADDRESS, ['prod.test']],
  ['', PROD_ADDRESS, []],
  ['.dev._ns', PROD_ADDRESS, []],
  ['.dev._ns.default._ns', INTERNAL_ADDRESS, []],
])('the service with suffix "%s" resolves from %s to %j', (suffix, source, expected) => {
  expect(queryTargets(createFixture(), SERVICE + suffix, source)).toEqual(expected);
});

test('an agent key is not a name', () => {
  expect(createFixture().queryTcp('dev/invoices', 'TXT').code).toBe('NXDOMAIN');
});

test("an instance's TXT record has the bare id, and a card URL with the namespace", () => {
  const fixture = createFixture();
  const [{ domain }] = fixture.queryTcp(`${SERVICE}.dev._ns`, 'PTR').answers;
  expect(fixture.queryTcp(`${domain}.`, 'TXT').answers[0].data).toEqual(
    expect.arrayContaining([
      'agent=invoices',
      expect.stringMatching(/^card=.*\/agents\/invoices\/card\?.*namespace=dev$/),
    ]),
  );
});

test('an IP endpoint has a name and glue only in its own namespace', () => {
  const fixture = createFixture();
  fixture.register('dev/numeric', 'http://192.0.2.7/', ['counting']);
  const name = `192-0-2-7.ip.hosts.dev._ns.${ZONE}`;
  expect(fixture.queryTcp('_a2a._tcp.counting.dev._ns', 'SRV')).toMatchObject({
    answers: [{ target: name }],
    additionals: [{ name, address: '192.0.2.7' }],
  });
  expect(fixture.queryTcp(`${name}.`, 'A').answers).toMatchObject([{ address: '192.0.2.7' }]);
  expect(fixture.queryTcp('192-0-2-7.ip.hosts', 'A').code).toBe('NXDOMAIN');
});

test.each(['', '_agents.', '_index._agents.', '_tcp.', 'hosts.', 'ip.hosts.', 'invoices.'])(
  '%sprod._ns does not disclose a namespace without visible agents',
  (prefix) => {
    const env = { ROLLCALL_PUBLIC_URL: 'http://192.0.2.9' };
    const [fixture, emptyFixture] = [createFixture(env), new DnsFixture(env)];
    emptyFixture.follower.position.seq = fixture.follower.position.seq;
    const name = `${prefix}prod._ns`;
    expect(fixture.queryTcp(name, 'SVCB')).toEqual(emptyFixture.queryTcp(name, 'SVCB'));
  },
);

test.each([
  ['dev', `${SERVICE}.dev._ns`],
  ['default', SERVICE],
])('a change of dnsNetworks in %s applies to a cached answer', (id, name) => {
  const fixture = createFixture();
  expect(queryTargets(fixture, name)).toHaveLength(1);
  expect(queryTargets(fixture, name, EXTERNAL_ADDRESS)).toHaveLength(0);
  fixture.putNamespace({ id, dnsNetworks: [EXTERNAL_ADDRESS] });
  expect(queryTargets(fixture, name)).toHaveLength(0);
  expect(queryTargets(fixture, name, EXTERNAL_ADDRESS)).toHaveLength(1);
});

test('each namespace has its own sample of a large service', () => {
  const fixture = createFixture();
  const card = readStoredCard(JSON.stringify(buildCard('shared', { skills: ['billing'] })));
  const endpoint = resolveEndpoint(card, { endpoint: 'https://dev.test/' });
  for (let n = 0; n < TOP_K_SIZE; n++) fixture.registerCard(`dev/a${n}`, card, endpoint);
  expect(queryTargets(fixture, `${SERVICE}.dev._ns`)).toEqual(['dev.test']);
  expect(queryTargets(fixture, SERVICE)).toEqual(['default.test']);
});

test("dnsNetworks exempts a source from the rate limit only for its namespace's names", () => {
  const fixture = createFixture({ ROLLCALL_DNS_RATE_LIMIT: '1' });
  const countLimited = (name: string) => {
    for (let n = 0; n < 20; n++) fixture.queryUdp(encodeQuery(name, 'SRV'), PROD_ADDRESS);
    const { dropped, truncated } = fixture.counters.rateLimited;
    return dropped + truncated;
  };
  expect(countLimited(`${SERVICE}.prod._ns`)).toBe(0);
  expect(countLimited(SERVICE)).toBeGreaterThan(0);
});

test('a transfer has no name below _ns until a namespace is created', () => {
  const fixture = new DnsFixture();
  fixture.register('invoices', 'https://default.test/', ['billing']);
  const listNames = () => fixture.transferZone().map(({ name }) => name);
  expect(listNames().filter((name) => name.includes('_ns'))).toEqual([]);
  fixture.putNamespace({ id: 'dev' });
  expect(listNames()).toContain(`${SERVICE}.default._ns.${ZONE}`);
});

test('with the longest labels, PTR points to a name that resolves and a transfer is valid', () => {
  const zone = `${'y'.repeat(54)}.${'z'.repeat(55)}`;
  const [namespace, id, capability] = ['n', 'i', 'c'].map((letter) => letter.repeat(63));
  const fixture = new DnsFixture({ ROLLCALL_DNS_ZONE: zone });
  fixture.putNamespace({ id: namespace });
  const instanceId = fixture.register(`${namespace}/${id}`, 'http://[2001:db8::1]/', [capability]);
  const origin = `${namespace}._ns.${zone}`;
  const instanceName = `${instanceId}._a2a._tcp.${origin}`;

  expect(fixture.queryTcp(`_a2a._tcp.${capability}.${origin}.`, 'PTR').answers).toMatchObject([
    { domain: instanceName },
  ]);
  expect(fixture.queryTcp(`${instanceName}.`, 'SRV').answers).toHaveLength(1);
  const names = fixture
    .queryTcp(`${zone}.`, 'AXFR')
    .answers.flatMap(({ name, domain = name }) => [name, domain]);
  expect(names).toContain(instanceName);
  expect(names.filter((name) => name.length > 253)).toEqual([]);
});
