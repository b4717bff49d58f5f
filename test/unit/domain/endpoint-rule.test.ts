import * as fc from 'fast-check';
import { declaresEndpoint, resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { getCardSourceUrl, listCardLocations } from '../../../src/domain/cards/locations.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { buildCard } from '../../support/cards.js';

const CARD = '.well-known/agent-card.json';
const SEED = 383;

const parseCard = (url: string, protocolBinding = 'JSONRPC') =>
  readStoredCard(
    JSON.stringify(
      buildCard('a', { supportedInterfaces: [{ url, protocolBinding, protocolVersion: '1.0' }] }),
    ),
  );
const getEndpoint = (declaredUrl: string, cardUrl: string, binding?: string) =>
  resolveEndpoint(parseCard(declaredUrl, binding), { cardUrl: new URL(cardUrl) });

test.each([
  ['http://0.0.0.0:9000', `https://lb/billing/${CARD}`, 'https://lb/billing/'],
  ['http://[::]:9000/rpc', `https://lb/billing/${CARD}`, 'https://lb/billing/rpc'],
  ['http://localhost/a2a/x', `https://lb/a2a/x/${CARD}`, 'https://lb/a2a/x'],
  ['http://localhost/billing2', `https://lb/billing/${CARD}`, 'https://lb/billing/billing2'],
  ['http://localhost/rpc', 'https://lb/billing/agent.json', 'https://lb/billing/rpc'],
  ['http://localhost/rpc', 'https://lb/billing/card', 'https://lb/billing/rpc'],
  ['http://localhost/rpc', 'https://lb/cards/billing.json', 'https://lb/rpc'],
  ['http://localhost/?a=1', `https://lb/${CARD}?api-version=2`, 'https://lb/?a=1&api-version=2'],
  ['http://localhost/?stage=a', `https://lb/${CARD}?stage=b`, 'https://lb/?stage=a'],
  ['https://lb/rt', `https://lb/rt/${CARD}?qualifier=prod`, 'https://lb/rt?qualifier=prod'],
  ['/rt/a2a', `https://lb/rt/${CARD}?stage=a&key=secret`, 'https://lb/rt/a2a?stage=a'],
  ['http://lb/rt', `https://lb/rt/${CARD}?stage=a`, 'https://lb/rt?stage=a'],
  ['http://lb/a2a', `https://lb/${CARD}`, 'https://lb/a2a'],
  ['http://lb:443/a2a', `https://lb/${CARD}`, 'https://lb/a2a'],
  ['http://lb/a2a', `https://lb:8443/${CARD}`, 'https://lb:8443/a2a'],
])('%s, served at %s, is rewritten to %s', (declaredUrl, cardUrl, url) => {
  expect(getEndpoint(declaredUrl, cardUrl)).toMatchObject({
    url,
    warnings: [{ code: 'endpoint_rewritten' }],
  });
});

test.each([
  ['http://lb:8080/', `https://lb/${CARD}`],
  ['http://other/', `https://lb/${CARD}`],
  ['https://lb/', `http://lb/${CARD}`],
  ['https://lb/rpc', `https://lb/billing/${CARD}`],
  ['https://lb/rt2', `https://lb/rt/${CARD}?stage=a`],
  ['https://other/rt', `https://lb/rt/${CARD}?stage=a`],
  ['https://lb/rpc', 'https://lb/cards/billing.json?v=3'],
  ['https://lb/a2a/7', `https://lb/${CARD}?assistant_id=7`],
])('%s, served at %s, is unchanged', (url, cardUrl) => {
  expect(getEndpoint(url, cardUrl)).toMatchObject({ url, warnings: [] });
});

test.each([
  ['https://lb/billing', 'https://lb/billing'],
  ['https://lb/billing/v1/card', 'https://lb/billing/'],
  ['https://lb/cards/billing.json', 'https://lb/cards/'],
  [`https://lb/${CARD}?qualifier=prod`, 'https://lb/?qualifier=prod'],
])('a card at %s with no URL has the endpoint %s', (cardUrl, url) => {
  expect(getEndpoint('', cardUrl).url).toBe(url);
});

test('a gRPC address takes only the host of the card URL', () => {
  expect(getEndpoint('0.0.0.0:50051', `https://lb/billing/${CARD}`, 'GRPC').url).toBe('lb:50051');
});

test('a card URL with a wildcard address gives no endpoint', () => {
  expect(() => getEndpoint('http://0.0.0.0:9/', `http://0.0.0.0:9/${CARD}`)).toThrow(/wildcard/);
});

test.each([
  ['', 'code=secret'],
  ['', 'secret'],
  ['https://lb/', 'code=secret'],
])('the endpoint %j lacks the query %s, with a warning', (declaredUrl, query) => {
  const endpoint = getEndpoint(declaredUrl, `https://lb/${CARD}?${query}`);
  expect(endpoint).toMatchObject({ url: 'https://lb/', warnings: [{ code: 'query_omitted' }] });
  expect(JSON.stringify(endpoint)).not.toContain('secret');
});

test.each([
  [`https://lb/billing/${CARD}`, false, `https://lb/billing/${CARD}?stage=a`],
  [`https://other/${CARD}?token=secret`, false, `https://other/${CARD}?stage=a`],
  ['https://cdn/cards/billing.json', false, `http://lb/${CARD}?stage=a`],
  [`https://lb/billing/${CARD}`, true, `https://lb/billing/${CARD}?stage=a`],
  [`https://other/${CARD}`, true, `http://lb/${CARD}?stage=a`],
])('after a redirect to %s, with signed %s, the source is %s', (responseUrl, signed, expected) => {
  const card = parseCard('http://0.0.0.0:9000/');
  const sourceUrl = getCardSourceUrl(
    { ...card, profile: { ...card.profile, signed } },
    new URL(`http://lb/${CARD}?stage=a`),
    new URL(responseUrl),
  );
  expect(sourceUrl.href).toBe(expected);
});

describe('for any agent behind a proxy', () => {
  const segments = fc.array(fc.constantFrom('a2a', 'v1', 'team', 'a%2Fb', 'a'), { maxLength: 3 });
  const path = segments.map((names) => names.map((name) => `/${name}`).join(''));
  const deployment = fc.record({
    origin: fc.constantFrom('https://lb', 'http://10.0.0.7:8080', 'http://[2001:db8::1]'),
    prefix: path,
    localOrigin: fc.constantFrom('http://0.0.0.0:9000', 'http://localhost', 'http://[::1]:1'),
    localPath: path,
    query: fc.constantFrom('', '?qualifier=prod', '?api_key=secret&qualifier=prod'),
  });
  type Deployment = typeof deployment extends fc.Arbitrary<infer Value> ? Value : never;

  /** Checks the endpoint for each of the agent's own card locations. */
  const assertForAll = (check: (endpoints: URL[], value: Deployment) => void) =>
    fc.assert(
      fc.property(deployment, (value) => {
        const endpoints = listCardLocations(new URL(value.origin + value.prefix + value.query))
          .filter(({ isShared }) => !isShared)
          .map(({ url }) => getEndpoint(value.localOrigin + value.localPath, url.href));
        check(
          endpoints.map(({ url }) => new URL(url)),
          value,
        );
      }),
      { seed: SEED, numRuns: 200 },
    );

  test('the endpoint is the same wherever the card is found', () =>
    assertForAll((endpoints) => expect(new Set(endpoints.map(String)).size).toBe(1)));

  test('the endpoint is under the prefix, and ends with the declared path', () =>
    assertForAll(([endpoint], { origin, prefix, localPath }) => {
      const address = `${endpoint?.origin}${endpoint?.pathname}`;
      expect(`${address}/`.startsWith(`${origin}${prefix}/`)).toBe(true);
      expect(address.endsWith(localPath)).toBe(true);
    }));

  test('the endpoint has the selector, and not the secret', () =>
    assertForAll(([endpoint], { query }) =>
      expect(endpoint?.search).toBe(query && '?qualifier=prod'),
    ));

  test('the endpoint is not one that the card declares, unless the card is corrected', () =>
    assertForAll((_, { origin, prefix, localOrigin, localPath, query }) => {
      const cardUrl = new URL(`${origin}${prefix}/${CARD}${query}`);
      const card = parseCard(localOrigin + localPath);
      const endpoint = resolveEndpoint(card, { cardUrl });
      expect(declaresEndpoint(card, endpoint)).toBe(false);
      const corrected = parseCard(endpoint.url);
      expect(declaresEndpoint(corrected, resolveEndpoint(corrected, { cardUrl }))).toBe(true);
    }));
});
