import { join } from 'node:path';
import { useApply } from '../../support/apply.js';
import { buildCard } from '../../support/cards.js';
import { runCli } from '../../support/command-host.js';
import { createDatabase } from '../../support/databases.js';
import { useRollcall } from '../../support/fixtures.js';
import { Rollcall } from '../../support/rollcall.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';

const rollcall = useRollcall();
const apply = useApply(rollcall);
const { directory, write } = useTemporaryDirectory();
const buildCards = (...names: string[]) => names.map((name) => buildCard(name));
const hasAgent = async (path: string) =>
  (await rollcall.admin.get(`/agents/${path}`)).status === 200;
const listUrls = async (id: string) =>
  (await rollcall.admin.getAgent(id)).instances.map(({ url }: { url: string }) => url).sort();

test("a team's set is pruned only with --prune, which --dry-run and --check predict", async () => {
  const { token } = await rollcall.createClient('shop');
  await apply(buildCards('kept', 'surplus'), '--set web', token);
  const run = (flags: string) => apply(buildCards('kept'), `--set web ${flags}`, token);
  const outcomes = ['kept unchanged', 'surplus pruned'];
  expect(await run('')).toMatchObject({ code: 0, outcomes: ['kept unchanged', 'surplus surplus'] });
  expect(await run('--prune --dry-run')).toMatchObject({ code: 0, outcomes });
  expect(await run('--prune --check')).toMatchObject({ code: 5, outcomes });
  expect(await hasAgent('surplus')).toBe(true);
  expect(await run('--prune')).toMatchObject({ code: 0, outcomes });
  expect(await hasAgent('surplus')).toBe(false);
  expect((await run('--prune --check')).code).toBe(0);
});

test('a changed URL replaces the instance of the set, and no other', async () => {
  const buildCardAt = (host: string) => buildCard('moved', { url: `https://${host}.example.com/` });
  await apply([buildCardAt('old')], '--set moved');
  await rollcall.admin.register({ card: buildCardAt('manual'), ttl: undefined });
  expect((await apply([buildCardAt('new')], '--set moved --prune')).outcomes).toEqual([
    'moved updated',
    'moved pruned',
  ]);
  expect(await listUrls('moved')).toEqual([
    'https://manual.example.com/',
    'https://new.example.com/',
  ]);
  expect((await apply([buildCardAt('new')], '--set moved --prune')).outcomes).toEqual([
    'moved overridden',
  ]);
});

test('the old instance stays while the new card is pending approval', async () => {
  const buildItem = (host: string) => ({
    card: buildCard('gated', { url: `https://${host}.example.com/` }),
    owner: 'gated',
  });
  await apply([buildItem('old')], '--set gated');
  await rollcall.admin.post('/rules', {
    name: 'gate',
    type: 'require-approval',
    owners: ['gated'],
  });
  expect((await apply([buildItem('new')], '--set gated --prune')).outcomes).toEqual([
    'gated updated',
  ]);
  expect(await listUrls('gated')).toContain('https://old.example.com/');
});

test('a set of the same name is separate for each owner and namespace', async () => {
  const { token } = await rollcall.createClient('other');
  await rollcall.admin.post('/namespaces', { name: 'dev' });
  await apply(buildCards('of-team'), '--set same', token);
  await apply(buildCards('of-dev'), '--set same --namespace dev');
  expect((await apply(buildCards('of-admin'), '--set same --prune')).outcomes).toEqual([
    'of-admin created',
  ]);
  expect([await hasAgent('of-team'), await hasAgent('of-dev?namespace=dev')]).toEqual([true, true]);
});

test('an item that moved to another set stays until that set prunes it', async () => {
  await apply(buildCards('first', 'migrant'), '--set first');
  await apply(buildCards('second', 'migrant'), '--set second');
  expect((await apply(buildCards('first'), '--set first --prune')).outcomes).toContain(
    'migrant released',
  );
  expect(await hasAgent('migrant')).toBe(true);
  await apply(buildCards('second'), '--set second --prune');
  expect(await hasAgent('migrant')).toBe(false);
});

test("a running process's lease, and an agent that was registered again by hand, stay", async () => {
  await apply(buildCards('anchor', 'leased', 'recreated'), '--set manual');
  await rollcall.admin.register({ card: buildCard('leased'), ttl: 600 });
  await rollcall.admin.delete('/agents/recreated');
  await rollcall.admin.register({ card: buildCard('recreated'), ttl: undefined });
  await apply(buildCards('anchor'), '--set manual --prune');
  expect((await rollcall.admin.getAgent('leased')).instances).toMatchObject([{ permanent: false }]);
  expect(await listUrls('recreated')).toHaveLength(1);
});

test('resources are pruned after the agents that depend on them', async () => {
  await apply(
    {
      namespaces: [{ name: 'temporary' }],
      rules: [{ name: 'hide', type: 'require-scope', capability: 'x', scope: 'x' }],
      clients: [{ id: 'deployer', scopes: ['agents:write'] }],
      agents: [{ card: buildCard('tenant'), namespace: 'temporary' }, buildCard('last')],
    },
    '--set platform',
  );
  expect((await apply(buildCards('last'), '--set platform --prune')).outcomes).toEqual([
    'last unchanged',
    'tenant pruned',
    'deployer pruned',
    'hide pruned',
    'temporary pruned',
  ]);
  expect((await rollcall.admin.get('/rules/hide')).status).toBe(404);
});

describe('nothing is pruned', () => {
  beforeAll(() => apply(buildCards('guard', 'guarded'), '--set guard'));

  it.each([
    ['an empty file', ''],
    ['an empty list', 'agents: []'],
    ['an invalid item', [buildCard('guard'), { card: buildCard('guarded'), wieght: 1 }]],
  ])('after %s', async (_title, content) => {
    expect((await apply(content, '--set guard --prune')).code).toBe(1);
    expect(await hasAgent('guarded')).toBe(true);
  });

  it('after another file fails to load', async () => {
    const flags = `--set guard --prune -f ${write('broken.yaml', 'agents: [')}`;
    expect((await apply(buildCards('guard'), flags)).code).toBe(1);
    expect(await hasAgent('guarded')).toBe(true);
  });

  it('without --set', async () => {
    expect(await runCli(['apply', '--prune', '-f', directory], rollcall.env)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--set'),
    });
  });
});

test("a team cannot add a resource to its set, which would block the admin's prune", async () => {
  const team = await rollcall.createClient('claimant');
  const { status } = await team.patch('/apply/sets/x', { add: [{ kind: 'rule', id: 'gate' }] });
  expect(status).toBe(403);
});

test('membership survives an export and an import', async () => {
  const [kept, surplus] = buildCards('restored', 'obsolete');
  await apply([kept, surplus], '--set backup');
  const path = join(directory, 'export.gz');
  await runCli(['export', path], rollcall.env);
  const database = await createDatabase();
  await runCli(['import', path], database.env);
  const restored = await Rollcall.start(database.env);
  try {
    const args = 'apply --probe none --set backup --prune -f'.split(' ');
    await runCli([...args, write('kept.json', [kept])], restored.env);
    expect((await restored.admin.get('/agents/restored')).status).toBe(200);
    expect((await restored.admin.get('/agents/obsolete')).status).toBe(404);
  } finally {
    await restored.stop();
    await database.remove();
  }
});
