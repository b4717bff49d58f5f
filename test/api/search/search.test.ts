import type { Api } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { listIdsViaSearch } from '../../support/protocols.js';
import { Rollcall } from '../../support/rollcall.js';

let rollcall: Rollcall;
let admin: Api;
let reader: Api;

const buildDescribedCard = (name: string, description: string, overrides = {}) =>
  buildCard(name, { description, ...overrides });
const searchAgents = async (api: Api, text: string, extraQuery = '') =>
  (await api.get(`/agents?q=${encodeURIComponent(text)}${extraQuery}`)).body;

beforeAll(async () => {
  rollcall = await Rollcall.start();
  ({ admin } = rollcall);
  reader = await rollcall.createClient('reader', ['agents:read']);
  const officeSkills = [
    buildSkill('invoices', {
      name: 'Read invoices',
      description: 'Extracts totals from receipts.',
    }),
    buildSkill('meetings', {
      description: 'Schedules meetings.',
      examples: ['Book a room for Friday'],
    }),
    buildSkill('code-review', { tags: ['kotlin'] }),
  ];
  for (const card of [
    buildDescribedCard('Office', 'Helps around the house.', { skills: officeSkills }),
    buildDescribedCard('Translator', 'Translates documents between languages.'),
    buildDescribedCard('Traductor', 'Revisión y traducción de contratos.'),
    buildDescribedCard('Tianqi', '查询城市的天气预报'),
    buildDescribedCard('Honyaku', '契約書を翻訳するエージェントです'),
    buildDescribedCard('parsePDFFile', 'A tool.'),
    buildDescribedCard('Native', 'Compiles C++.'),
    buildDescribedCard('Managed', 'Compiles C#.'),
  ])
    await admin.register({ card });
});
afterAll(() => rollcall.stop());

describe('matching', () => {
  test.each([
    ['translating a document', 'translator'],
    ['tranlsates documnets', 'translator'],
    ['REVISION de un contrato', 'traductor'],
    ['traducir', 'traductor'],
    ['明天的天气怎么样', 'tianqi'],
    ['翻訳してください', 'honyaku'],
    ['parse pdf', 'parsepdffile'],
    ['c++', 'native'],
    ['C#', 'managed'],
  ])('"%s" finds %s', async (text, id) => {
    expect(await listIdsViaSearch(reader, text)).toEqual([id]);
  });

  describe.each([
    ['receipt totals', { id: 'invoices', name: 'Read invoices' }],
    ['book a room', { id: 'meetings', name: 'meetings' }],
    ['kotlin', { id: 'code-review', name: 'code-review' }],
    ['house', undefined],
  ])('the result for "%s"', (text, expected) => {
    test('names the skill that matched', async () => {
      const { agents } = await searchAgents(reader, text);
      expect(agents.map(({ id, skill }) => [id, skill])).toEqual([['office', expected]]);
    });

    test('has a positive lexical score', async () => {
      const { agents, search: method } = await searchAgents(reader, text);
      expect(agents[0].score).toBeGreaterThan(0);
      expect(method).toEqual({ mode: 'lexical' });
    });
  });

  test.each(['xqzvk blorf', '?!', '火星车', '__proto__'])('%j finds nothing', async (text) => {
    expect(await searchAgents(reader, text)).toMatchObject({ agents: [], total: 0, next: null });
  });

  test.each(['q=', 'q=%20', `q=${'a'.repeat(2001)}`, 'q=a&q=b'])(
    '%.10s is rejected',
    async (query) => {
      expect((await reader.get(`/agents?${query}`)).body).toMatchObject({
        status: 400,
        field: 'q',
      });
    },
  );

  test('the last skill of the largest card is found', async () => {
    const skills = Array.from({ length: 1000 }, (_, n) => buildSkill(`s${n}`));
    skills[999] = buildSkill('last', { description: 'Tunes harpsichords.' });
    await admin.register({ card: buildCard('Large', { skills }) });
    expect((await searchAgents(reader, 'harpsichord')).agents[0].skill.id).toBe('last');
  });
});

describe('changes', () => {
  describe('the next search reflects', () => {
    let lease: { id: string };

    beforeEach(async () => {
      ({ lease } = await admin.register({ card: buildDescribedCard('Keeper', 'Feeds giraffes.') }));
      // Indexes the agent, so that each test changes an indexed card.
      await searchAgents(reader, 'giraffe');
    });
    afterEach(() => admin.delete('/agents/keeper?force=true'));

    test('a registration', async () => {
      expect(await listIdsViaSearch(reader, 'giraffe')).toEqual(['keeper']);
    });

    test('a deregistration', async () => {
      await admin.delete(`/leases/${lease.id}`);
      expect(await searchAgents(reader, 'giraffe')).toMatchObject({ agents: [], total: 0 });
      expect(await reader.listAgentIds('q=giraffe&status=offline')).toEqual(['keeper']);
    });

    test('a new card', async () => {
      await admin.delete(`/leases/${lease.id}`);
      await admin.register({ card: buildDescribedCard('Keeper', 'Feeds penguins.') });
      expect(await reader.listAgentIds('q=giraffe&status=offline,healthy')).toEqual([]);
      expect(await listIdsViaSearch(reader, 'penguin')).toEqual(['keeper']);
    });

    test('a change of visibility', async () => {
      await admin.patch('/agents/keeper', { visibility: 'restricted' });
      expect(await listIdsViaSearch(reader, 'giraffe')).toEqual([]);
    });

    test('a deletion', async () => {
      await admin.delete('/agents/keeper?force=true');
      expect(await searchAgents(admin, 'giraffe')).toMatchObject({ agents: [], total: 0 });
    });
  });

  test('in a rollout, each instance matches by its own card', async () => {
    const registerInstance = (host: string, text: string) =>
      admin.register({
        id: 'baker',
        card: buildDescribedCard('Baker', text),
        endpoint: `https://${host}.example.com/`,
      });
    await registerInstance('old', 'Bakes bread.');
    await registerInstance('new', 'Bakes croissants.');
    const listInstanceUrls = async (text: string) =>
      (await searchAgents(reader, text)).agents.map(({ instances }) =>
        instances.map(({ url }) => url).sort(),
      );

    expect(await listInstanceUrls('bread')).toEqual([['https://old.example.com/']]);
    expect(await listInstanceUrls('bake a croissant')).toEqual([['https://new.example.com/']]);
    expect(await listInstanceUrls('bakes')).toEqual([
      ['https://new.example.com/', 'https://old.example.com/'],
    ]);
    expect((await searchAgents(reader, 'bakes')).total).toBe(1);
  });

  test('an agent that reuses a slot freed by a rollout is ranked as a separate agent', async () => {
    const registerInstance = (host: string, text: string) =>
      admin.register({
        id: 'potter',
        card: buildDescribedCard('Potter', text),
        endpoint: `https://${host}.example.com/`,
      });
    const { lease } = await registerInstance('old', 'Glazes bowls.');
    expect(await listIdsViaSearch(reader, 'glazes')).toEqual(['potter']);
    await registerInstance('new', 'Glazes vases.');
    expect(await listIdsViaSearch(reader, 'glazes')).toEqual(['potter']);
    await admin.delete(`/leases/${lease.id}`);
    expect(await listIdsViaSearch(reader, 'bowls')).toEqual([]);

    await admin.register({ card: buildDescribedCard('Tiler', 'Glazes tiles.') });
    expect((await listIdsViaSearch(reader, 'glazes')).sort()).toEqual(['potter', 'tiler']);
  });
});

describe('filters and pages', () => {
  const buildVetRegistration = (n: number) => ({
    id: `vet-${n}`,
    card: buildDescribedCard('Vet', `Treats llamas${' daily'.repeat(n % 3)}.`, {
      skills: [`ward-${n % 2}`],
    }),
    labels: { size: n < 2 ? 'small' : 'large' },
  });
  beforeAll(() =>
    Promise.all([0, 1, 2, 3, 4, 5, 6].map((n) => admin.register(buildVetRegistration(n)))),
  );

  test('filters apply before counting', async () => {
    expect(await searchAgents(reader, 'llama', '&label=size=small&limit=1')).toMatchObject({
      total: 2,
    });
  });

  test('label and capability filters combine', async () => {
    expect(await reader.listAgentIds('q=llama&label=size=small&capability=ward-1')).toEqual([
      'vet-1',
    ]);
  });

  test('a version range filters the results', async () => {
    expect(await reader.listAgentIds('q=llama&version=^2')).toEqual([]);
    expect(await reader.listAgentIds('q=llama&version=^1')).toHaveLength(7);
  });

  test('include=card adds the card', async () => {
    expect((await searchAgents(reader, 'llama', '&include=card')).agents[0].card.name).toBe('Vet');
  });

  test('pages neither skip nor repeat while other agents register', async () => {
    const actualIds: string[] = [];
    const expectedIds = await listIdsViaSearch(reader, 'treats llamas daily');
    for (let next = ''; next !== null;) {
      const page = await searchAgents(
        reader,
        'treats llamas daily',
        `&limit=2${next && `&cursor=${next}`}`,
      );
      actualIds.push(...page.agents.map(({ id }) => id));
      ({ next } = page);
      await admin.register({ card: buildCard(`Bystander ${actualIds.length}`) });
    }
    expect(actualIds).toEqual(expectedIds);
    expect(actualIds).toHaveLength(7);
  });
});

describe('suggestions', () => {
  test.each([
    ['capability=code-reveiw', ['code-review']],
    ['capability=review', ['code-review']],
    ['capability=invoices&tag=kotlim', ['kotlin']],
    ['capability=astrophysics', []],
    ['capability=code-review&status=unhealthy', undefined],
  ])('%s suggests %j', async (query, expected) => {
    expect((await reader.get(`/agents?${query}`)).body.suggestions).toEqual(expected);
  });

  test('reflect a new registration', async () => {
    const getSuggestions = async () =>
      (await reader.get('/agents?capability=weldng')).body.suggestions;
    expect(await getSuggestions()).toEqual([]);
    await admin.register({ card: buildCard('Welder', { skills: ['welding'] }) });
    expect(await getSuggestions()).toEqual(['welding']);
  });
});

test('a hidden agent changes no result, score, correction or suggestion', async () => {
  const queries = [
    'q=translate+documents',
    'q=documants',
    'capability=invoicez',
    'capability=invoicex',
  ];
  const getResponseTexts = (api: Api) =>
    Promise.all(queries.map(async (query) => (await api.get(`/agents?${query}`)).text));
  const before = await getResponseTexts(reader);
  await admin.register({
    card: buildDescribedCard('Secret', 'Translate documants.', { skills: ['invoicez'] }),
    visibility: 'restricted',
  });
  expect(await getResponseTexts(reader)).toEqual(before);
  expect(await listIdsViaSearch(admin, 'documants')).toContain('secret');
});

test('a card that is pending approval is not searchable until it is approved', async () => {
  const team = await rollcall.createClient('team');
  await team.register({ card: buildDescribedCard('Pending', 'Counts otters.') });
  await admin.post('/rules', { name: 'approval', type: 'require-approval' });
  await team.register({ card: buildDescribedCard('Pending', 'Counts otterz and walruses.') });
  expect(await listIdsViaSearch(reader, 'walrus')).toEqual([]);
  expect(await listIdsViaSearch(reader, 'otterz')).toEqual(['pending']);

  await admin.post('/agents/pending/approve');
  expect(await listIdsViaSearch(reader, 'walrus')).toEqual(['pending']);
  await admin.delete('/rules/approval');
});

test('the first search after a restart returns complete results', async () => {
  const before = await searchAgents(reader, 'llamas and documents');
  await rollcall.restart();
  expect(await searchAgents(reader, 'llamas and documents')).toEqual(before);
});
