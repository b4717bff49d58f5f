import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import {
  applyCardEvidence,
  evaluateCardProbeFailures,
  evaluateDiscoveredCard,
  evaluateRegisteredCard,
  type CardEvidence,
  type ExpectedAgent,
} from '../../../src/health/card-evidence.js';
import type { ProbeOutcome } from '../../../src/health/probe-outcome.js';
import type { CardFetchFailure } from '../../../src/platform/outbound/card-fetcher.js';
import { buildCard, buildSkill } from '../../support/cards.js';

const ORIGIN = 'https://host.example.com';
const CARD_PATH = '/.well-known/agent-card.json';
type Skills = (string | object)[];

const parseCard = (name: string, skills: Skills, url = `${ORIGIN}/`) =>
  readStoredCard(JSON.stringify(buildCard(name, { url, skills })));

function buildExpectedAgent(
  instance: Partial<ExpectedAgent['instance']> = {},
  cards = [parseCard('Payroll', ['pay'])],
): ExpectedAgent {
  return { instance: { url: `${ORIGIN}/`, tenant: '', ...instance }, cards };
}

const toFoundCard = (card: ReturnType<typeof parseCard>, path = CARD_PATH) => ({
  card,
  url: new URL(path, ORIGIN),
  sourceUrl: new URL(path, ORIGIN),
  conditionalHeaders: {},
});

describe('the identity of a served card', () => {
  const buildAdkSkills = (id: string) => [buildSkill(id, { name: 'model', tags: ['llm'] })];

  test.each<[string, Skills, string, Skills, CardEvidence['kind']]>([
    ['another name and other skills', ['pay'], 'Weather', ['forecast'], 'other'],
    ['the same name and other skills', ['pay'], ' payroll', ['forecast'], 'own'],
    ['a new name and a shared skill', ['pay'], 'Salaries', ['pay', 'tax'], 'own'],
    [
      'a new name and a shared skill name',
      ['pay'],
      'Salaries',
      [buildSkill('2', { name: 'pay' })],
      'own',
    ],
    ['another name and no skills', ['pay'], 'Weather', [], 'absent'],
    ['the same name, if neither has skills', [], 'Payroll', [], 'own'],
    ['another name and skills, if the agent has none', [], 'Weather', ['forecast'], 'other'],
    [
      'only generated names in common',
      buildAdkSkills('payroll'),
      'Weather',
      buildAdkSkills('weather'),
      'other',
    ],
  ])('%s', (_, skills, servedName, servedSkills, expected) => {
    const agent = buildExpectedAgent({}, [parseCard('Payroll', skills)]);
    const served = toFoundCard(parseCard(servedName, servedSkills));
    expect(evaluateDiscoveredCard(served, agent).kind).toBe(expected);
  });

  test.each<[Skills, CardEvidence['kind']]>([
    [['pay'], 'absent'],
    [[], 'own'],
  ])('with the skills %j, a new name without skills at cardUrl is "%s"', (skills, expected) => {
    const agent = buildExpectedAgent({}, [parseCard('Payroll', skills)]);
    const served = toFoundCard(parseCard('Weather', []));
    expect(evaluateRegisteredCard(served, agent).kind).toBe(expected);
  });

  test("matches another instance's card, during a rollout", () => {
    const renamed = parseCard('Salaries', ['salary']);
    const agent = buildExpectedAgent({}, [parseCard('Payroll', ['pay']), renamed]);
    expect(evaluateRegisteredCard(toFoundCard(renamed), agent).kind).toBe('own');
  });

  test('matches servedName', () => {
    const agent = buildExpectedAgent({ servedName: 'root_agent' });
    const served = toFoundCard(parseCard('root_agent', ['root']));
    expect(evaluateDiscoveredCard(served, agent).kind).toBe('own');
  });
});

test.each<[string, string, string, string, CardEvidence['kind']]>([
  ["a gateway's card at the origin", '/payroll', CARD_PATH, `${ORIGIN}/`, 'absent'],
  ["a sibling's card at the origin", '/a2a', CARD_PATH, `${ORIGIN}/a2a/weather`, 'absent'],
  ['a card at the origin that claims the path', '/a2a', CARD_PATH, 'http://weather/a2a/', 'other'],
  ["a gateway's card at every path", '/payroll', `/payroll${CARD_PATH}`, `${ORIGIN}/`, 'absent'],
  ['a card behind a prefix', '/payroll', `/payroll${CARD_PATH}`, 'http://0.0.0.0:9000/', 'other'],
  ["a card at a pod's root", '/', CARD_PATH, 'https://public.example.com/weather', 'other'],
  ["a gateway's card beside an agent at the root", '/', CARD_PATH, '/gateway/rpc', 'absent'],
  ["a gateway's card for a sibling path", '/payroll', `/payroll${CARD_PATH}`, '/rpc', 'absent'],
  ["a pod's card with its address", '/', CARD_PATH, `${ORIGIN}/`, 'other'],
  ["a pod's card with a wildcard address", '/', CARD_PATH, 'http://0.0.0.0:9000/', 'other'],
  ["a pod's card with localhost", '/', CARD_PATH, 'http://localhost:9000/a2a', 'other'],
  ["a pod's card with its Service", '/', CARD_PATH, 'http://weather.default.svc/', 'other'],
  ['the default card, for a query', '/?assistant_id=1', CARD_PATH, `${ORIGIN}/`, 'absent'],
  ['a card that claims the query', '/?id=1', `${CARD_PATH}?id=1`, `${ORIGIN}/?id=1`, 'other'],
])('the scope of %s', (_, endpointPath, cardPath, declaredUrl, expected) => {
  const served = toFoundCard(parseCard('Weather', ['forecast'], declaredUrl), cardPath);
  const agent = buildExpectedAgent({ url: ORIGIN + endpointPath });
  expect(evaluateDiscoveredCard(served, agent).kind).toBe(expected);
});

test("a host's card says nothing about a tenant", () => {
  const served = toFoundCard(parseCard('Gateway', ['route']));
  expect(evaluateDiscoveredCard(served, buildExpectedAgent({ tenant: 'a' })).kind).toBe('absent');
});

test("a gateway's card that lists the agent's skills does not prove the agent", () => {
  const served = toFoundCard(parseCard('Gateway', ['pay', 'forecast']));
  const agent = buildExpectedAgent({ url: `${ORIGIN}/payroll` });
  expect(evaluateDiscoveredCard(served, agent).kind).toBe('absent');
});

test.each<[CardFetchFailure['reason'], number | undefined, string, string]>([
  ['http_error', 400, 'gone', 'absent'],
  ['http_error', 404, 'gone', 'absent'],
  ['http_error', 410, 'gone', 'absent'],
  ['http_error', 401, 'absent', 'absent'],
  ['http_error', 429, 'throttled', 'throttled'],
  ['http_error', 502, 'error', 'error'],
  ['timeout', undefined, 'error', 'error'],
  ['not_a_card', undefined, 'absent', 'absent'],
])('%s %s is "%s" for a registered card URL, and otherwise "%s"', (reason, status, ...expected) => {
  const failure = { url: new URL(CARD_PATH, ORIGIN), reason, status, message: '' };
  const kinds = [evaluateRegisteredCard, evaluateDiscoveredCard].map(
    (evaluate) => evaluate(failure, buildExpectedAgent()).kind,
  );
  expect(kinds).toEqual(expected);
});

test.each([
  [400, 'card_not_found'],
  [404, 'card_not_found'],
  [401, 'http_401'],
  [429, 'http_429'],
  [502, 'http_502'],
])('a card probe that gets HTTP %i has the reason %s', (status, expected) => {
  const url = new URL(CARD_PATH, ORIGIN);
  const outcome = evaluateCardProbeFailures([{ url, reason: 'http_error', status, message: '' }]);
  expect(outcome.reason).toBe(expected);
});

test.each<[CardEvidence['kind'], string, string]>([
  ['own', 'response', 'card_served'],
  ['absent', 'response', 'response'],
  ['other', 'card', 'card'],
  ['gone', 'card', 'card'],
  ['error', 'response', 'card'],
  ['throttled', 'response', 'card'],
])('with "%s", a pass has the reason of %s, and an undecided outcome %s', (kind, ...expected) => {
  const evidence = { kind, outcome: { passed: false, reason: 'card', message: '' } };
  const pass: ProbeOutcome = { passed: true, reason: 'response', message: '' };
  const reasons = [pass, { ...pass, isUndecided: true as const }].map(
    (outcome) => applyCardEvidence(outcome, evidence).reason,
  );
  expect(reasons).toEqual(expected);
});
