import { readFileSync } from 'node:fs';
import { useMocks, useRollcall } from '../support/fixtures.js';

const CARD_DIRECTORY = '../shared/data/cards';
const rollcall = useRollcall();
const startMock = useMocks();

const cards = readFileSync(`${CARD_DIRECTORY}/index.tsv`, 'utf8')
  .trim()
  .split('\n')
  .slice(1)
  .map((line) => {
    const [file = '', expected, endpoint = ''] = line.split('\t');
    return {
      id: `card-${file.slice(0, 4)}`,
      expected,
      endpoint,
      text: readFileSync(`${CARD_DIRECTORY}/${file}`, 'utf8'),
    };
  });
const filterByOutcome = (outcome: string) => cards.filter(({ expected }) => expected === outcome);

/** The cards refer to real hosts, so `probe` must be `none`. */
const registerCard = ({ id, text }: { id: string; text: string }) =>
  rollcall.admin.post('/agents', `{"id":"${id}","probe":"none","ttl":600,"card":${text}}`);

test.each(filterByOutcome('accept'))(
  '$id registers at its endpoint, and is found by each capability',
  async (testCase) => {
    const { status, body } = await registerCard(testCase);
    expect([status, body.agent?.url]).toEqual([201, new URL(testCase.endpoint).href]);
    expect((await rollcall.admin.get(`/agents/${testCase.id}/card`)).text).toBe(
      testCase.text.trim(),
    );
    expect((await rollcall.admin.getAgent(testCase.id)).findings).toBeInstanceOf(Array);

    const skills = JSON.parse(testCase.text).skills ?? [];
    const names = skills
      .flatMap(({ id, name, tags }) => [id, name, tags].flat())
      .filter((name) => typeof name === 'string' && name.trim());
    const query = new URLSearchParams(
      names.slice(0, 30).map((name) => ['capability', name.trim()]),
    );
    expect(await rollcall.admin.listAgentIds(`${String(query)}&limit=500`)).toContain(testCase.id);
  },
);

test.each(filterByOutcome('refuse'))('$id is rejected', async (testCase) => {
  for (const { body } of [
    await registerCard(testCase),
    await rollcall.admin.post('/agents', testCase.text, { 'content-type': 'application/json' }),
  ]) {
    expect(body.code).toMatch(/^invalid_(document|card|request)$/);
  }
});

test.each(filterByOutcome('either'))(
  '$id registers at a URL in the card, or is rejected with a specific code and field',
  async (testCase) => {
    const { body } = await registerCard(testCase);
    const isUrlInCard =
      body.agent &&
      testCase.text.toLowerCase().includes(body.agent.url.toLowerCase().replace(/\/$/, ''));
    expect(isUrlInCard ? 'registered' : `${body.code} ${body.field}`).toMatch(
      /^(registered|invalid_card name|no_endpoint \S*url)$/,
    );
  },
);

test('each accepted card is served byte for byte when fetched from a URL', async () => {
  const accepted = filterByOutcome('accept');
  const { url } = await startMock(({ path }, response) =>
    response.end(accepted.find(({ id }) => path === `/${id}.json`)?.text),
  );
  for (const { id, text } of accepted) {
    await rollcall.admin.register({ id: `${id}-fetched`, cardUrl: `${url}/${id}.json` });
    expect((await rollcall.admin.get(`/agents/${id}-fetched/card`)).text).toBe(text);
  }
  expect(accepted.length).toBeGreaterThan(200);
});
