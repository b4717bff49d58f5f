import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { buildCard } from '../../support/cards.js';
import { DnsFixture, EXTERNAL_ADDRESS } from '../../support/dns-fixture.js';

const CARD = readStoredCard(JSON.stringify(buildCard('shared')));
const NAME = '192-0-2-1.ip.hosts';

function createFixture(): DnsFixture {
  const fixture = new DnsFixture();
  const endpoint = resolveEndpoint(CARD, { endpoint: 'https://192.0.2.1/' });
  for (let n = 0; n < 100; n++) fixture.registerCard(`agent-${n}`, CARD, endpoint);
  return fixture;
}

test('a query for an address of many hidden agents reads none of their rows', () => {
  const fixture = createFixture();
  const { rows } = fixture.registry.index;
  const getRow = rows.get.bind(rows);
  let readCount = 0;
  rows.get = (slot) => {
    readCount++;
    return getRow(slot);
  };

  expect(fixture.queryTcp(NAME, 'A', EXTERNAL_ADDRESS).answers).toEqual([]);
  expect(readCount).toBe(0);
});

test('an address of many agents resolves if the client can view one of them', () => {
  const fixture = createFixture();
  const endpoint = resolveEndpoint(CARD, { endpoint: 'https://192.0.2.1/' });
  fixture.registerCard('public', CARD, endpoint, { visibility: 'public' });

  expect(fixture.queryTcp(NAME, 'A', EXTERNAL_ADDRESS).answers).toHaveLength(1);
});
