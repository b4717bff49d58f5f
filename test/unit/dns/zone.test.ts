import * as fc from 'fast-check';
import { VISIBILITIES, withAgent } from '../../../src/domain/agents/agent.js';
import { patchInstance, removeInstance } from '../../../src/domain/agents/manage.js';
import { encodeQuery, TYPES, ZONE } from '../../support/dns-client.js';
import { DnsFixture, INTERNAL_ADDRESS, NOW, EXTERNAL_ADDRESS } from '../../support/dns-fixture.js';

// Small overlapping sets, so that changes collide.
const IDS = ['alpha', 'beta', 'gamma'];
const KEYS = [...IDS, 'prod/alpha', 'prod/beta'];
const SUBZONE_SUFFIXES = ['', '.default._ns', '.prod._ns'];
const SKILLS = ['alpha', 'hosts', 'sorting'];
const URLS = [
  'https://a.example.com/',
  'https://a.example.com/b',
  'http://192.0.2.1/',
  'http://[2001:db8::1]/',
];
const QUERY_TYPES = ['SRV', 'PTR', 'TXT', 'SVCB', 'A', 'AAAA'] as const;
const PROPERTY_OPTIONS = { numRuns: 15 };

const step = fc.record({
  action: fc.constantFrom('register', 'register', 'register', 'show', 'drain', 'remove', 'delete'),
  id: fc.constantFrom(...KEYS),
  url: fc.constantFrom(...URLS),
  skills: fc.subarray(SKILLS),
  visibility: fc.constantFrom(...VISIBILITIES),
  priority: fc.nat(2),
  weight: fc.nat(2),
  probe: fc.constantFrom('none' as const, 'assume' as const),
});
const history = fc.array(step, { minLength: 4, maxLength: 10 });

function applyStep(fixture: DnsFixture, { action, id, url, skills, ...options }) {
  const state = fixture.registry.getState(id);
  const instanceId = state?.instances[0]?.id;
  if (action === 'register' || !state || !instanceId) fixture.register(id, url, skills, options);
  else if (action === 'show') fixture.put(id, withAgent(state, { visibility: options.visibility }));
  else if (action === 'drain')
    fixture.put(id, patchInstance(state, instanceId, { draining: true }, NOW));
  else fixture.put(id, action === 'remove' ? removeInstance(state, instanceId, NOW) : undefined);
}

/** Every name that may exist, relative to the zone. */
function listCandidateNames(fixture: DnsFixture) {
  const instances = KEYS.flatMap((id) => fixture.registry.getState(id)?.instances ?? []);
  const services = ['_tcp', ...SKILLS.map((skill) => `_tcp.${skill}`)];
  const names = [
    ...new Set([...IDS, ...SKILLS, ...services, '_agents', '_index._agents', 'ip.hosts']),
    ...services.flatMap((name) => [
      `_a2a.${name}`,
      ...instances.map(({ id }) => `${id}._a2a.${name}`),
    ]),
    '192-0-2-1.ip.hosts',
    '2001-db8-0-0-0-0-0-1.ip.hosts',
  ];
  return [
    '_ns',
    'default._ns',
    'prod._ns',
    ...SUBZONE_SUFFIXES.flatMap((suffix) => names.map((name) => name + suffix)),
  ];
}

/** The source that is external to `default` is the only internal one of `prod`. */
function createFixture() {
  const fixture = new DnsFixture();
  fixture.putNamespace({ id: 'prod', dnsNetworks: [EXTERNAL_ADDRESS] });
  return fixture;
}

const toSortedJson = (records: object[]) => records.map((record) => JSON.stringify(record)).sort();

/** Returns each message's bytes sorted, without decoding, because the order of records varies. */
function queryAll(fixture: DnsFixture, queries: Buffer[]) {
  return [INTERNAL_ADDRESS, EXTERNAL_ADDRESS].flatMap((source) =>
    queries.map((query) => {
      const [message] = fixture.getTcpMessages(query, source);
      return message?.sort().toString('base64');
    }),
  );
}

test('cached and fresh answers agree after every change', async () => {
  const encoded = new Map<string, Buffer[]>();
  const getQueries = (name: string) =>
    encoded.get(name) ??
    encoded
      .set(
        name,
        QUERY_TYPES.map((type) => encodeQuery(name, type)),
      )
      .get(name) ??
    [];

  const property = fc.property(history, (steps) => {
    const cached = createFixture();
    for (const [index, next] of steps.entries()) {
      applyStep(cached, next);
      const fresh = createFixture();
      for (const earlier of steps.slice(0, index + 1)) applyStep(fresh, earlier);
      const queries = listCandidateNames(cached).flatMap(getQueries);
      expect(queryAll(cached, queries)).toEqual(queryAll(fresh, queries));
    }
  });
  await fc.assert(property, PROPERTY_OPTIONS);
});

test("a transfer equals the answers to its recipient's queries, and only those names and their ancestors exist", async () => {
  const property = fc.property(
    history,
    fc.constantFrom(INTERNAL_ADDRESS, EXTERNAL_ADDRESS),
    (steps, source) => {
      const fixture = createFixture();
      for (const next of steps) applyStep(fixture, next);
      const transferred = fixture.transferZone(source).filter(({ name }) => name !== ZONE);

      const queried = listCandidateNames(fixture).flatMap((name) => {
        const responses = QUERY_TYPES.map((type) => fixture.queryTcp(name, type, source));
        const hasDescendantRecords = transferred.some((record) =>
          `.${record.name}`.endsWith(`.${name}.${ZONE}`),
        );
        expect([name, responses[0]?.code]).toEqual([
          name,
          hasDescendantRecords ? 'NOERROR' : 'NXDOMAIN',
        ]);
        return responses.flatMap(({ answers }) => answers);
      });
      expect(toSortedJson(transferred)).toEqual(toSortedJson(queried));
    },
  );
  await fc.assert(property, PROPERTY_OPTIONS);
});

test('a reload removes all names of the agents that are not in the snapshot', async () => {
  const fixture = new DnsFixture();
  const id = fixture.register('lost', 'http://192.0.2.1/', ['vanishing']);
  const names = ['lost', '_a2a._tcp.vanishing', `${id}._a2a._tcp`, '192-0-2-1.ip.hosts'];
  const getResponseCodes = () => new Set(names.map((name) => fixture.queryTcp(name, 'SRV').code));
  expect(getResponseCodes()).toEqual(new Set(['NOERROR']));

  const commitLoad = await fixture.registry.load({ query: async () => [] });
  commitLoad();
  expect(getResponseCodes()).toEqual(new Set(['NXDOMAIN']));
});

test('a change does not invalidate the cached answers of other capabilities', () => {
  const fixture = new DnsFixture();
  fixture.register('steady', 'https://steady.example.com/', ['resting']);
  fixture.queryTcp('_a2a._tcp.resting', 'SRV');
  fixture.register('busy', 'https://busy.example.com/', ['running']);

  const lookUp = jest.spyOn(fixture.zone, 'lookUpName');
  expect(fixture.queryTcp('_A2A._tcp.RESTING', 'SRV').answers).toHaveLength(1);
  expect(lookUp).not.toHaveBeenCalled();
});

test('queries for many unknown names and types add one cache entry, and evict nothing', () => {
  const fixture = new DnsFixture();
  fixture.register('hot', 'https://hot.example.com/', ['warming']);
  fixture.queryTcp('_a2a._tcp.warming', 'SRV');
  const entries = fixture.responder['answerCache']['entries'];

  for (const template of ['#', '_tcp.#', '_a2a._tcp.#', '#._a2a._tcp.warming', '#.ip.hosts']) {
    const query = encodeQuery(template.replace('#', '00000'), 'SRV');
    const offset = query.indexOf('00000');
    for (let n = 0; n < 20_000; n++) {
      query.write(String(n).padStart(5, '0'), offset);
      fixture.getTcpMessages(query);
    }
  }
  for (let type = 300; type < 800; type++)
    fixture.getTcpMessages(encodeQuery('_a2a._tcp.warming', type));
  expect(fixture.counters.queries.tcp).toEqual({ NOERROR: 501, NXDOMAIN: 100_000 });
  expect(entries.size).toBe(2);

  const lookUp = jest.spyOn(fixture.zone, 'lookUpName');
  expect(fixture.queryTcp('_a2a._tcp.warming', 'SRV').answers).toHaveLength(1);
  expect(lookUp).not.toHaveBeenCalled();
});

test('SVCB priorities follow the instance order and start at 1, because 0 is AliasMode', () => {
  const fixture = new DnsFixture();
  fixture.register('ranked', 'https://a.example.com/', [], { priority: 0, probe: 'assume' });
  fixture.register('ranked', 'https://b.example.com/', [], { priority: 0 });
  fixture.register('ranked', 'https://c.example.com/', [], { priority: 40 });
  const { answers } = fixture.queryTcp('ranked', TYPES.SVCB);
  expect(answers.map(({ data }) => data.readUInt16BE(0) + data.toString('latin1', 3, 4))).toEqual([
    '1b',
    '2c',
    '3a',
  ]);
});

test("an agent's TXT lists the complete capability names that fit in one string", () => {
  const fixture = new DnsFixture();
  const skills = Array.from({ length: 300 }, (_, n) => `skill-${1000 + n}`);
  fixture.register('polymath', 'https://polymath.example.com/', skills);
  expect(fixture.queryTcp('polymath', 'TXT').answers[0].data[0]).toBe(
    `capabilities=${skills.slice(0, 22).join(',')}`,
  );
});

test('a zone, capability, id and host of maximum length produce valid messages', () => {
  const zone = `${'z'.repeat(63)}.${'z'.repeat(46)}`;
  const host = ['a', 'b', 'c'].map((letter) => letter.repeat(63)).join('.') + `.${'d'.repeat(61)}`;
  const fixture = new DnsFixture({ ROLLCALL_DNS_ZONE: zone, ROLLCALL_DNS_NAMESERVERS: host });
  const id = fixture.register('i'.repeat(63), `https://${host}/`, ['s'.repeat(63)]);
  const name = `${id}._a2a._tcp.${'s'.repeat(63)}.${zone}.`;

  expect(fixture.queryTcp(name, 'SRV').answers).toMatchObject([{ target: host }]);
  for (const type of ['SRV', 'A'] as const)
    expect(fixture.queryUdp(encodeQuery(name, type))).toMatchObject({
      header: { tc: 1 },
      answers: [],
      authorities: [],
    });
});
