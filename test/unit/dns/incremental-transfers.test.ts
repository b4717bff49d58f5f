import * as fc from 'fast-check';
import { MAX_VERSIONS } from '../../../src/dns/transfer/zone-history.js';
import { VISIBILITIES, withAgent, type AgentState } from '../../../src/domain/agents/agent.js';
import { patchInstance, removeInstance } from '../../../src/domain/agents/manage.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { buildCard } from '../../support/cards.js';
import { decodeResponse, encodeQuery, TYPES, ZONE } from '../../support/dns-client.js';
import { DnsFixture, EXTERNAL_ADDRESS, INTERNAL_ADDRESS, NOW } from '../../support/dns-fixture.js';
import { SecondaryZone, toZoneContent } from '../../support/dns-secondary.js';

const SOURCES = [INTERNAL_ADDRESS, EXTERNAL_ADDRESS];
const SHARED_CARD = readStoredCard(JSON.stringify(buildCard('shared', { skills: [] })));

function queryIxfr(fixture: DnsFixture, serial: number, source = INTERNAL_ADDRESS) {
  const messages = [...fixture.getTcpMessages(encodeQuery('', 'IXFR', { serial }), source)];
  return messages.flatMap((message) => decodeResponse(message).answers);
}

function refreshSecondary(secondary: SecondaryZone, fixture: DnsFixture, source?: string) {
  return secondary.applyTransfer(queryIxfr(fixture, secondary.serial, source));
}

function createSecondary(fixture: DnsFixture): SecondaryZone {
  const secondary = new SecondaryZone();
  secondary.applyTransfer(fixture.transferZone());
  return secondary;
}

function updateAgent(fixture: DnsFixture, id: string, update: (state: AgentState) => AgentState) {
  fixture.put(id, update(fixture.registry.getState(id) as AgentState));
}

describe('with random changes', () => {
  const anyChange = fc.record({
    action: fc.constantFrom(
      ...(['register', 'register', 'register', 'register', 'show', 'drain', 'weigh'] as const),
      ...(['split', 'protocol', 'remove', 'delete', 'networks'] as const),
    ),
    id: fc.constantFrom('alpha', 'beta', 'gamma', 'prod/alpha'),
    url: fc.constantFrom(
      'https://a.example.com/',
      'https://a.example.com/b',
      'http://192.0.2.1/',
      'http://192.0.2.1:8080/',
      'http://[2001:db8::1]/',
    ),
    version: fc.constantFrom('1.0.0', '2.0.0'),
    skills: fc.subarray(['alpha', 'hosts', 'sorting']),
    visibility: fc.constantFrom('public' as const, ...VISIBILITIES),
    priority: fc.nat(1),
    weight: fc.nat(2),
    probe: fc.constantFrom('none' as const, 'none' as const, 'assume' as const),
  });
  type Change = typeof anyChange extends fc.Arbitrary<infer Value> ? Value : never;
  const anyStep = fc.record({
    change: anyChange,
    isSerialDue: fc.boolean(),
    restartedIndex: fc.constantFrom(0, 1, ...Array<undefined>(14).fill(undefined)),
    queriedIndex: fc.constantFrom(0, 1, undefined),
  });

  function applyChange(fixture: DnsFixture, change: Change): void {
    const { action, id, url, version, skills, ...options } = change;
    const { visibility, weight } = options;
    const state = fixture.registry.getState(id);
    const instanceId = state?.instances[0]?.id;
    if (action === 'networks')
      return fixture.putNamespace({ id: 'prod', dnsNetworks: SOURCES.slice(weight) });
    if (action === 'register' || !state || !instanceId) {
      const card = readStoredCard(JSON.stringify(buildCard('a', { url, version, skills })));
      return void fixture.registerCard(id, card, resolveEndpoint(card, {}), options);
    }
    const protocols = [{ binding: 'HTTP+JSON', version }];
    const updates = {
      show: () => withAgent(state, { visibility }),
      drain: () => patchInstance(state, instanceId, { draining: weight > 0 }, NOW),
      weigh: () => patchInstance(state, instanceId, { weight }, NOW),
      split: () => withAgent(state, { trafficSplit: { [version]: 10 + 40 * weight } }),
      protocol: () => ({
        ...state,
        leases: state.leases.map((lease) => ({ ...lease, protocols })),
      }),
      remove: () => removeInstance(state, instanceId, NOW),
      delete: () => undefined,
    };
    fixture.put(id, updates[action]() as AgentState | undefined);
  }

  /** Builds the zone from a snapshot, so that it depends on no earlier version. */
  function buildExpectedContents(reference: DnsFixture): string[][] {
    reference.registry.emit('load');
    return SOURCES.map((source) => toZoneContent(reference.transferZone(source)));
  }

  test('secondaries that alternate between replicas have exactly the full zone of each serial', async () => {
    const counts = { none: 0, incremental: 0, full: 0 };
    const anySteps = fc.array(anyStep, { minLength: 15, maxLength: 25 });
    const property = fc.property(anySteps, (steps) => {
      const [reference, ...replicas] = [new DnsFixture(), new DnsFixture(), new DnsFixture()];
      for (const replica of replicas) replica.isPublishedOnQuery = false;
      const secondaries = SOURCES.map(() => new SecondaryZone());
      const serials = [reference.follower.position.seq];
      let expectedContents = buildExpectedContents(reference);

      for (const { change, isSerialDue, restartedIndex, queriedIndex } of steps) {
        for (const fixture of [reference, ...replicas]) applyChange(fixture, change);
        replicas[restartedIndex ?? -1]?.registry.emit('load');
        if (isSerialDue || restartedIndex !== undefined) {
          // If no replica asks for a new serial, the last one must still have the current zone.
          if (replicas.some(({ history }) => history.lastChangeSeq > (serials.at(-1) as number)))
            serials.push(reference.follower.position.seq);
          expectedContents = buildExpectedContents(reference);
        }

        const replica = replicas[queriedIndex ?? -1];
        if (!replica) continue;
        // The replica learns of these serials late, when its registry is ahead of them.
        for (const serial of serials) replica.publishVersion(serial);
        for (const [index, secondary] of secondaries.entries()) {
          counts[refreshSecondary(secondary, replica, SOURCES[index])]++;
          expect(secondary.serial).toBe(serials.at(-1));
          expect(secondary.content).toEqual(expectedContents[index]);
        }
      }
    });
    await fc.assert(property, { numRuns: 25, seed: 1995 });
    expect(counts.incremental).toBeGreaterThan(counts.full);
    expect(counts.none).toBeGreaterThan(0);
  });
});

test('a new instance adds only its own records', () => {
  const fixture = new DnsFixture();
  for (const id of ['one', 'two']) fixture.register(id, `https://${id}.example.com/`, ['sorting']);
  const { serial } = createSecondary(fixture);
  const instanceId = fixture.register('three', 'https://three.example.com/', ['sorting']);

  const answers = queryIxfr(fixture, serial);
  expect(answers.slice(0, 3).map((soa) => soa.serial)).toEqual([serial + 1, serial, serial + 1]);
  const names = answers.slice(3, -1).map(({ name }): string => name.replace(`.${ZONE}`, ''));
  const services = ['_a2a._tcp', '_a2a._tcp.sorting'];
  const owners = ['three', ...services, ...services.map((name) => `${instanceId}.${name}`)];
  expect(names.toSorted()).toEqual([...owners, ...owners].toSorted());
});

test('changes to a truncated set displace and restore the records at its end', () => {
  const fixture = new DnsFixture();
  const registerAgent = (index: number, priority: number) => {
    const endpoint = { ...resolveEndpoint(SHARED_CARD, {}), url: `https://h${index}.test/` };
    fixture.registerCard(`a${index}`, SHARED_CARD, endpoint, { priority });
  };
  for (let index = 0; index < 2100; index++) registerAgent(index, 10 + index);
  const { serial } = fixture.queryTcp('', 'AXFR').answers[0];
  const listServiceChanges = (clientSerial: number) =>
    queryIxfr(fixture, clientSerial)
      .slice(2, -1)
      .filter(({ type, name }) => type !== TYPES.PTR && [ZONE, `_a2a._tcp.${ZONE}`].includes(name))
      .map(({ target = 'SOA' }) => target);

  registerAgent(2100, 5000);
  expect(listServiceChanges(serial)).toEqual(['SOA']);
  registerAgent(2101, 1);
  const [displacedTarget, ...additions] = listServiceChanges(serial + 1);
  expect(displacedTarget).toMatch(/^h20\d\d\.test$/);
  expect(additions).toEqual(['SOA', 'h2101.test']);
  fixture.put('a0', undefined);
  fixture.put('a2101', undefined);
  expect(listServiceChanges(serial + 2)).toEqual(
    expect.arrayContaining(['h2101.test', 'h0.test', 'SOA', displacedTarget]),
  );
});

test('a large set that is cached for an internal secondary is not sent to an external one', () => {
  const fixture = new DnsFixture();
  for (let index = 0; index <= 100; index++) {
    const endpoint = { ...resolveEndpoint(SHARED_CARD, {}), url: `https://h${index}.test/` };
    const visibility = index === 100 ? 'internal' : 'public';
    fixture.registerCard(`a${index}`, SHARED_CARD, endpoint, { visibility });
  }
  const [internalZone, externalZone] = SOURCES.map((source) => fixture.transferZone(source));
  expect(JSON.stringify(internalZone)).toContain('h100.test');
  expect(JSON.stringify(externalZone)).not.toContain('h100.test');
});

describe('IXFR returns the full zone', () => {
  function createFixture() {
    const fixture = new DnsFixture();
    fixture.register('one', 'https://one.example.com/', []);
    return { fixture, secondary: createSecondary(fixture) };
  }

  function publishChanges(fixture: DnsFixture, count: number): void {
    for (let weight = 2; weight < count + 2; weight++) {
      updateAgent(fixture, 'one', (state) =>
        patchInstance(state, state.instances[0]?.id ?? '', { weight }, NOW),
      );
      fixture.publishVersion(fixture.follower.position.seq);
    }
  }

  test.each([
    [MAX_VERSIONS - 1, 'incremental'],
    [MAX_VERSIONS, 'full'],
  ])('once the serial is too old: after %i versions, the transfer is %s', (count, kind) => {
    const { fixture, secondary } = createFixture();
    publishChanges(fixture, count);
    expect(refreshSecondary(secondary, fixture)).toBe(kind);
  });

  test('once the history exceeds its memory budget', () => {
    const { fixture, secondary } = createFixture();
    fixture.settings.memory.zoneHistoryBytes = 20_000;
    publishChanges(fixture, 1);
    expect(refreshSecondary(secondary, fixture)).toBe('incremental');
    publishChanges(fixture, 50);
    expect(refreshSecondary(secondary, fixture)).toBe('full');
  });

  test('after a reload', () => {
    const { fixture, secondary } = createFixture();
    publishChanges(fixture, 1);
    fixture.registry.emit('load');
    expect(refreshSecondary(secondary, fixture)).toBe('full');
  });

  test("if dnsNetworks changes the client's access, but not for another client's", () => {
    const { fixture, secondary } = createFixture();
    fixture.putNamespace({ id: 'default', dnsNetworks: SOURCES });
    expect(refreshSecondary(secondary, fixture)).toBe('incremental');
    fixture.putNamespace({ id: 'default', dnsNetworks: [] });
    expect(refreshSecondary(secondary, fixture)).toBe('full');
    expect(secondary.content.join()).not.toContain('one.example.com');
  });
});

test('a transfer gets SERVFAIL until a serial covers the loaded snapshot', () => {
  const fixture = new DnsFixture();
  fixture.isPublishedOnQuery = false;
  fixture.follower.position.seq = 5;
  fixture.registry.emit('load');
  fixture.publishVersion(4);
  expect(fixture.queryTcp('', 'AXFR').code).toBe('SERVFAIL');
  fixture.publishVersion(5);
  expect(fixture.queryTcp('', 'AXFR').code).toBe('NOERROR');
});

test.each<[string, (fixture: DnsFixture) => unknown]>([
  ['a second lease', (fixture) => fixture.register('one', 'https://one.example.com/', [])],
  [
    'a label',
    (fixture) => fixture.register('one', 'https://one.example.com/', [], { labels: { a: 'b' } }),
  ],
  [
    'a restricted agent',
    (fixture) =>
      fixture.register('two', 'https://two.example.com/', [], { visibility: 'restricted' }),
  ],
  [
    'a new owner',
    (fixture) => updateAgent(fixture, 'one', (state) => withAgent(state, { owner: 'other' })),
  ],
  [
    "a namespace's anonymousReads",
    (fixture) => fixture.putNamespace({ id: 'default', anonymousReads: 'public' }),
  ],
])('%s is not a change to the zone', (_, applyChange) => {
  const fixture = new DnsFixture();
  fixture.register('one', 'https://one.example.com/', []);
  const { seq } = fixture.follower.position;
  applyChange(fixture);
  expect(fixture.follower.position.seq).toBeGreaterThan(seq);
  expect(fixture.history.lastChangeSeq).toBe(seq);
});

test('without ROLLCALL_DNS_TRANSFER_ALLOW, no agent is indexed and no old version is kept', () => {
  const fixture = new DnsFixture({ ROLLCALL_DNS_TRANSFER_ALLOW: 'none' });
  fixture.register('one', 'https://one.example.com/', []);
  fixture.registry.emit('load');
  fixture.publishVersion(2);
  fixture.register('two', 'https://two.example.com/', []);
  fixture.publishVersion(3);
  expect(fixture.history.latestVersion).toMatchObject({ serial: 3, index: { entryCount: 0 } });
  expect(fixture.history.listVersionsFrom(2)).toEqual([]);
});
