import { TOP_K_SIZE, TOP_K_TTL_MS } from '../../../src/dns/zone/instance-top-k.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { buildCard } from '../../support/cards.js';
import { DnsFixture, EXTERNAL_ADDRESS } from '../../support/dns-fixture.js';
import { waitUntil } from '../../support/wait.js';

const SERVICE = '_a2a._tcp.common';
const card = readStoredCard(JSON.stringify(buildCard('shared', { skills: ['common'] })));
let fixture: DnsFixture;

afterEach(() => jest.restoreAllMocks());

const registerAgent = (id: string, options = {}, host = id) =>
  fixture.registerCard(
    id,
    card,
    resolveEndpoint(card, { endpoint: `https://${host}.test/` }),
    options,
  );
const queryHosts = (source?: string) =>
  fixture.queryTcp(SERVICE, 'SRV', source).answers.map(({ target }) => target.replace('.test', ''));

function createFixture(agentCount: number, getHost = (id: string) => id) {
  fixture = new DnsFixture();
  for (let n = 0; n < agentCount; n++) registerAgent(`a${n}`, {}, getHost(`a${n}`));
}

test('instances that a sample omitted are served later, without any registry change', async () => {
  createFixture(3 * TOP_K_SIZE);
  const seenHosts = new Set<string>();
  const readRealClock = performance.now.bind(performance);
  let offsetMs = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => readRealClock() + offsetMs);
  await waitUntil(() => {
    offsetMs += TOP_K_TTL_MS;
    for (const host of queryHosts()) seenHosts.add(host);
    expect(seenHosts.size).toBeGreaterThan(2 * TOP_K_SIZE);
  });
});

test('a removed agent is in no later answer', () => {
  createFixture(TOP_K_SIZE + 500);
  for (const id of ['first', 'second']) registerAgent(id, { priority: 0 });
  expect(queryHosts()).toContain('first');
  fixture.put('first', undefined);
  expect(queryHosts()[0]).toBe('second');
  fixture.put('second', undefined);
  expect(queryHosts()).not.toContain('second');
});

test('when all sampled agents are removed, the others are served immediately', () => {
  createFixture(TOP_K_SIZE + 1);
  const preferred = Array.from({ length: TOP_K_SIZE }, (_, n) => `preferred${n}`);
  for (const id of preferred) registerAgent(id, { priority: 0 });
  expect(queryHosts()[0]).toMatch(/^preferred/);
  for (const id of preferred) fixture.put(id, undefined);
  expect(queryHosts()[0]).toMatch(/^a\d/);
});

test('a host with one agent is not displaced by many agents on a shared host', () => {
  createFixture(3 * TOP_K_SIZE, () => 'gateway');
  registerAgent('standby', { priority: 20 });
  expect(queryHosts()).toEqual(['gateway', 'standby']);
});

test('a new public agent among many internal ones is immediately visible to an external client', () => {
  createFixture(TOP_K_SIZE + 1);
  expect(queryHosts(EXTERNAL_ADDRESS)).toEqual([]);
  registerAgent('open', { visibility: 'public' });
  expect(queryHosts(EXTERNAL_ADDRESS)).toEqual(['open']);
});
