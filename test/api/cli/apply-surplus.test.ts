import { useApply } from '../../support/apply.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall();
const apply = useApply(rollcall);
const buildCardAt = (name: string, host: string) =>
  buildCard(name, { url: `https://${host}.example.com/` });
const countInstances = async (id: string) => (await rollcall.admin.getAgent(id)).instances.length;

describe('without --prune', () => {
  test.each([
    ['deleted', ['a', 'b']],
    ['changed', ['b']],
  ])('the instance of a %s item remains, and each run fails', async (id, hosts) => {
    await apply(
      hosts.map((host) => buildCardAt(id, host)),
      `--set ${id}`,
    );
    const run = (flags = '') => apply([buildCardAt(id, 'a')], `--set ${id} ${flags}`);
    const surplus = { outcome: 'surplus', error: expect.stringContaining('--prune') };
    expect(await run()).toMatchObject({ code: 1, results: [{ id }, surplus] });
    expect((await run()).code).toBe(1);
    expect((await run('--check')).code).toBe(5);
    expect(await countInstances(id)).toBe(2);
  });

  test('a second --endpoint adds an instance', async () => {
    const run = (host: string) =>
      apply([buildCard('replica')], `--set replica --endpoint https://${host}.example.com/`);
    await run('a');
    expect((await run('b')).code).toBe(0);
    expect(await countInstances('replica')).toBe(2);
  });

  test('--check counts surplus agents and resources as drift', async () => {
    const clients = [{ id: 'unlisted-client', scopes: ['agents:write'] }];
    await apply({ clients, agents: [buildCard('listed'), buildCard('unlisted')] }, '--set drift');
    expect(await apply([buildCard('listed')], '--set drift --check')).toMatchObject({
      code: 5,
      outcomes: ['listed unchanged', 'unlisted surplus', 'unlisted-client surplus'],
    });
  });
});

describe('a resource that changed namespace', () => {
  beforeAll(async () => {
    for (const name of ['origin', 'target']) await rollcall.admin.post('/namespaces', { name });
  });

  const applyClient = (id: string, namespace: string) =>
    apply({ clients: [{ id, namespace, scopes: ['agents:write'] }] }, `--set ${id}`);
  const pruneSet = async (name: string) =>
    (await apply([buildCard('anchor')], `--set ${name} --prune`)).results[1];

  test('is released if it was patched', async () => {
    await applyClient('patched', 'origin');
    await rollcall.admin.patch('/clients/patched', { namespace: 'target' });
    expect(await pruneSet('patched')).toMatchObject({ outcome: 'released', namespace: 'origin' });
    expect((await rollcall.admin.delete('/clients/patched')).status).toBe(204);
  });

  test('is pruned if the files moved it', async () => {
    await applyClient('moved', 'origin');
    await applyClient('moved', 'target');
    expect(await pruneSet('moved')).toMatchObject({ outcome: 'pruned', namespace: 'target' });
  });
});

test('a quota error names the surplus members', async () => {
  await rollcall.admin.post('/namespaces', { name: 'full', quotas: { agents: 1 } });
  const run = (name: string) =>
    apply([{ card: buildCardAt(name, name), owner: 'team' }], '--namespace full --set q --prune');
  await run('old');
  expect(await run('new')).toMatchObject({
    code: 1,
    results: [{ error: expect.stringContaining('full/old (https://old.example.com/)') }],
  });
});

test.each([
  ['no-other-lease', undefined, 'pruned'],
  ['other-agent', 'manual', 'failed'],
  ['other-instance', 'tenant', 'failed'],
])('a dry run predicts the pruning of namespace %s', async (namespace, manualId, outcome) => {
  const agents = ['a', 'b'].map((host) => ({ card: buildCardAt('tenant', host), namespace }));
  await apply({ namespaces: [{ name: namespace }], agents }, `--set ${namespace}`);
  if (manualId) {
    const body = { card: buildCardAt(manualId, 'manual'), probe: 'none' };
    await rollcall.admin.post(`/agents?namespace=${namespace}`, body);
  }
  for (const flags of ['--dry-run', '']) {
    const { outcomes } = await apply([buildCard('anchor')], `--set ${namespace} --prune ${flags}`);
    expect(outcomes.at(-1)).toBe(`${namespace} ${outcome}`);
  }
});

test('--check names chosenBy after the owner was patched', async () => {
  await apply([buildCard('transferred')]);
  await rollcall.admin.patch('/agents/transferred', { owner: 'successor' });
  expect(await apply([buildCard('transferred')], '--check')).toMatchObject({
    code: 5,
    results: [{ outcome: 'updated', changes: ['chosenBy'] }],
  });
});
