import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey, type TestKey } from '../../support/signing.js';

const CARD_PATH = '/.well-known/agent-card.json';
const WILDCARD_URL = 'http://0.0.0.0:9000/';
const fetchedFrom = `https://lb.example.com/billing${CARD_PATH}`;

const rollcall = useRollcall();
const mock = useMocks();
let team: Api, key: TestKey;

beforeAll(async () => {
  team = await rollcall.createClient('team');
  key = await createTestKey();
  const signer = { name: 'acme', domains: ['example.com'], jwks: key.jwks };
  assertSuccess(await rollcall.admin.post('/signers', signer));
});

describe('fetchedFrom', () => {
  test('is neither requested nor stored', async () => {
    const { url, requests } = await mock(() => ({}));
    const card = buildCard('asserted', { url: WILDCARD_URL });
    await team.register({ card, fetchedFrom: `${url}${CARD_PATH}?key=s3cret` });
    expect((await rollcall.admin.get('/agents/asserted')).text).not.toContain('s3cret');
    expect(JSON.stringify(assertSuccess(await rollcall.admin.get('/audit')))).not.toContain(
      's3cret',
    );
    expect(requests).toEqual([]);
  });

  test('yields to the endpoint option', async () => {
    const card = buildCard('pinned', { url: WILDCARD_URL });
    const endpoint = 'https://pinned.example.com/';
    expect((await team.register({ card, fetchedFrom, endpoint })).agent.url).toBe(endpoint);
  });

  test('is rejected with cardUrl', async () => {
    const { url } = await mock(() => buildCard('both'));
    expect((await team.post('/agents', { cardUrl: url, fetchedFrom })).body).toMatchObject({
      code: 'invalid_request',
      field: 'fetchedFrom',
    });
  });

  test.each([
    ['partial', WILDCARD_URL],
    ['partial', '/billing/'],
    ['verified', 'https://lb.example.com/billing/'],
  ])('gives the trust %s to a signed card that declares %s', async (trust, url) => {
    const card = await key.sign(buildCard(`signed ${url}`, { url }));
    expect((await team.register({ card, fetchedFrom })).agent).toMatchObject({
      url: 'https://lb.example.com/billing/',
      trust,
    });
  });

  test('does not verify an approved card that is served in place of a pending one', async () => {
    const card = buildCard('substituted', { url: WILDCARD_URL });
    await team.register({ card: await key.sign(card), endpoint: 'https://a.example.com/' });
    await rollcall.admin.post('/rules', { name: 'review', type: 'require-approval' });
    const { agent } = await team.register({ card: { ...card, version: '2.0.0' }, fetchedFrom });
    await rollcall.admin.delete('/rules/review');
    expect(agent.instances).toMatchObject([{ trust: 'partial' }, { trust: 'partial' }]);
  });
});

test.each([
  [false, 'http://agent.example.com:8080/', undefined],
  [false, 'https://agent.example.com/a2a', `https://agent.example.com${CARD_PATH}`],
  [true, 'https://lb.example.com/billing/', fetchedFrom],
])('srv_insufficient is %s for %s with a card from %s', async (isExpected, url, source) => {
  const card = buildCard('srv', { url });
  const { warnings } = await team.register({ card, fetchedFrom: source });
  expect(warnings.map(({ code }) => code)).toEqual(isExpected ? ['srv_insufficient'] : []);
});
