import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api;

beforeAll(async () => {
  team = await rollcall.createClient('team');
});
afterEach(() => rollcall.admin.delete('/sources/partner'));

const syncSource = async () =>
  assertSuccess(await rollcall.admin.post('/sources/partner/sync')).state;

/** Returns the source's cards, which a test may change before the next sync. */
async function importCards(...cards: Record<string, unknown>[]) {
  const host = await mock(() => ({
    entries: cards.map((data) => ({
      identifier: `urn:air:example.com:${data.name as string}`,
      type: 'application/a2a-agent-card+json',
      data,
    })),
  }));
  const source = { name: 'partner', type: 'ard', url: `${host.url}/ard.json`, probe: 'assume' };
  assertSuccess(await rollcall.admin.post('/sources', source));
  await syncSource();
  return cards;
}

test('a restriction that was set together with a suspension survives a sync', async () => {
  await importCards(buildCard('both'));
  await rollcall.admin.patch('/agents/both', { suspended: true, visibility: 'restricted' });
  await rollcall.admin.patch('/agents/both', { suspended: false });
  await syncSource();
  expect((await rollcall.admin.getAgent('both')).visibility).toBe('restricted');
});

describe('a local registration over an imported agent', () => {
  const operatorChanges = {
    restricted: (id: string) => rollcall.admin.patch(`/agents/${id}`, { visibility: 'restricted' }),
    drained: async (id: string) => {
      const [instance] = (await rollcall.admin.getAgent(id)).instances;
      return rollcall.admin.patch(`/agents/${id}/instances/${instance.id}`, { draining: true });
    },
  };

  test.each(Object.entries(operatorChanges))(
    'is rejected if an admin has %s it',
    async (id, applyChange) => {
      await importCards(buildCard(id));
      const { visibility, status } = assertSuccess(await applyChange(id));

      await expect(team.register({ card: buildCard(id) })).rejects.toThrow('not_owner');
      expect(await rollcall.admin.getAgent(id)).toMatchObject({ visibility, status });
    },
  );

  test('by an admin keeps the operator change, and survives a sync', async () => {
    await importCards(buildCard('adopted'));
    await operatorChanges.restricted('adopted');
    const url = 'https://local.example.com/';
    await rollcall.admin.register({ card: buildCard('adopted', { url }) });
    await syncSource();

    const agent = await rollcall.admin.getAgent('adopted');
    expect(agent).toMatchObject({ visibility: 'restricted', instances: [{ url }] });
    expect(agent).not.toHaveProperty('origin');
  });

  test('has the outcome that its preview gives', async () => {
    await importCards(buildCard('previewed'));
    const body = { card: buildCard('previewed'), probe: 'none' };
    expect(assertSuccess(await team.post('/agents/preview', body)).outcome).toBe('created');
    expect(assertSuccess(await team.post('/agents', body)).outcome).toBe('created');
    expect(assertSuccess(await team.post('/agents/preview', body)).outcome).toBe('unchanged');
  });
});

describe('a verified import', () => {
  async function importSigned(name: string) {
    const key = await createTestKey();
    const signer = { name, jwks: key.jwks, domains: ['example.com'] };
    assertSuccess(await rollcall.admin.post('/signers', signer));
    return importCards(await key.sign(buildCard(name)));
  }

  test('does not become unsigned by leaving its source and returning', async () => {
    const cards = await importSigned('returning');
    cards.pop();
    await syncSource();
    cards.push(buildCard('returning'));

    expect((await syncSource()).skipped).toMatchObject([
      { reason: expect.stringContaining('signed') },
    ]);
    expect((await rollcall.admin.getAgent('returning')).status).toBe('offline');
  });

  test('is not replaced by an unsigned local card', async () => {
    await importSigned('replaced');
    await expect(team.register({ card: buildCard('replaced') })).rejects.toThrow(
      'signature_required',
    );
  });
});

test('an imported card that restricts itself is restricted', async () => {
  await importCards(buildCard('private', { visibility: 'restricted' }));
  expect((await rollcall.admin.getAgent('private')).visibility).toBe('restricted');
});

test("an entry that is named by its URL does not show that URL's query", async () => {
  const entries = [{ type: 'application/a2a-agent-card+json', url: '/card.json?sig=hunter2' }];
  const host = await mock(({ path }) =>
    path === '/ard.json' ? { entries } : buildCard('unnamed'),
  );
  const source = { name: 'partner', type: 'ard', url: `${host.url}/ard.json`, probe: 'assume' };
  assertSuccess(await rollcall.admin.post('/sources', source));
  await syncSource();

  const { status, text } = await team.get('/agents?owner=source/partner');
  expect(status).toBe(200);
  expect(text).toContain('"name":"unnamed"');
  expect(text).not.toContain('hunter2');
});
