import { sum } from '../../../src/common/collections.js';
import { withAgent, type AgentState } from '../../../src/domain/agents/agent.js';
import { applyRegistration, deriveInstanceId } from '../../../src/domain/agents/register.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { buildRegistration } from '../../support/agent-steps.js';
import { buildCard } from '../../support/cards.js';
import { encodeQuery, TYPES, ZONE } from '../../support/dns-client.js';
import { DnsFixture, NOW } from '../../support/dns-fixture.js';

const SERVICE = '_a2a._tcp.review';

interface SrvRecord {
  target: string;
  weight: number;
}

/** Clones one registration, since thousands of them would take seconds. */
function buildVersionState(version: string, instanceCount: number): AgentState {
  const card = readStoredCard(JSON.stringify(buildCard('a', { version, skills: ['review'] })));
  const endpoint = resolveEndpoint(card, {});
  const registration = { ...buildRegistration(0, 0, { probe: 'none', ttl: 60 }), card, endpoint };
  const state = applyRegistration(undefined, registration, NOW);
  const instances = state.instances.flatMap((instance) =>
    Array.from({ length: instanceCount }, (_, index) => {
      const url = `https://${version}-${index}.example.com/`;
      return { ...instance, url, id: deriveInstanceId('a', { ...endpoint, url }) };
    }),
  );
  const leases = state.leases.flatMap((lease) =>
    instances.map(({ id }) => ({ ...lease, id, instanceId: id })),
  );
  return { ...state, instances, leases };
}

function createFixture(stableCount: number, canaryCount: number, percent = 10): DnsFixture {
  const stable = buildVersionState('stable', stableCount);
  const canary = buildVersionState('canary', canaryCount);
  const state = {
    agent: stable.agent,
    instances: [...stable.instances, ...canary.instances],
    leases: [...stable.leases, ...canary.leases],
    cards: [...stable.cards, ...canary.cards],
  };
  const revisions = state.cards.map(({ digest }) => digest);
  const fixture = new DnsFixture();
  fixture.put('a', withAgent(state, { revisions, trafficSplit: { canary: percent } }));
  return fixture;
}

function getPercent(
  records: SrvRecord[],
  prefix: string,
  convert = (weight: number) => weight,
): number {
  const getTotal = (items: SrvRecord[]) => sum(items.map(({ weight }) => convert(weight)));
  return (
    (100 * getTotal(records.filter(({ target }) => target.startsWith(prefix)))) / getTotal(records)
  );
}

const toHaproxyWeight = (weight: number) => Math.ceil(weight / 256);

test.each([
  [3, 1],
  [50, 1],
  [1, 3],
  [1, 50],
  [1, 1000],
])(
  'with %d stable and %d canary instances, the canary has a tenth of the SRV weights, also as HAProxy reads them',
  (stableCount, canaryCount) => {
    const { answers } = createFixture(stableCount, canaryCount).queryTcp(SERVICE, 'SRV');
    expect(getPercent(answers, 'canary')).toBeCloseTo(10, 0);
    expect(getPercent(answers, 'canary', toHaproxyWeight)).toBeCloseTo(10, 0);
  },
);

test.each([
  [2000, 1],
  [1, 2000],
  [4999, 1],
  [2500, 2500],
])(
  'with %d stable and %d canary instances, truncated responses give the canary a tenth on average',
  (stableCount, canaryCount) => {
    const fixture = createFixture(stableCount, canaryCount);
    const query = encodeQuery(SERVICE, 'SRV');
    const responses = Array.from({ length: 1500 }, () => fixture.queryUdp(query)?.answers ?? []);
    const meanPercent = (select: (answers: SrvRecord[]) => SrvRecord[]) =>
      sum(responses.map((answers) => getPercent(select(answers), 'canary'))) / responses.length;
    // The standard deviation is at most 0.8, so the tolerance is over 5 of them.
    expect(Math.abs(meanPercent((answers) => answers) - 10)).toBeLessThan(4.5);
    expect(Math.abs(meanPercent((answers) => answers.slice(0, 1)) - 10)).toBeLessThan(4.5);
  },
);

test('a split holds in the truncated record set of a zone transfer', () => {
  const records = createFixture(2000, 1)
    .transferZone()
    .filter(({ type, name }) => type === TYPES.SRV && name === `${SERVICE}.${ZONE}`);
  expect(records.length).toBeLessThan(2000);
  expect(getPercent(records, 'canary')).toBeCloseTo(10, 0);
});

test.each([1, 6, 2000])('another agent with a weight of %d keeps its share', (weight) => {
  const fixture = createFixture(3, 1);
  fixture.register('b', 'https://other.example.com/', ['review'], { weight });
  const { answers } = fixture.queryTcp(SERVICE, 'SRV');
  expect(getPercent(answers, 'other')).toBeCloseTo((100 * weight) / (weight + 4), 2);
  expect(answers.filter((record) => record.weight === 0)).toEqual([]);
});

test('the weights of a priority without a split are unchanged', () => {
  const fixture = createFixture(3, 1);
  fixture.register('b', 'https://other.example.com/', ['review'], { priority: 20, weight: 7 });
  expect(fixture.queryTcp(SERVICE, 'SRV').answers.at(-1)).toMatchObject({
    priority: 20,
    weight: 7,
  });
});

test('a percentage below the resolution of HAProxy is not rounded to 0', () => {
  const { answers } = createFixture(1, 1, 0.1).queryTcp(SERVICE, 'SRV');
  expect(getPercent(answers, 'canary')).toBeCloseTo(0.1, 2);
  expect(getPercent(answers, 'canary', toHaproxyWeight)).toBeLessThan(0.4);
});
