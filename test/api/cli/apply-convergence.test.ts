import { useApply } from '../../support/apply.js';
import { buildCard } from '../../support/cards.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';

const rollcall = useRollcall();
const apply = useApply(rollcall);
const mock = useMocks();
const getAgent = (id: string) => rollcall.admin.getAgent(id);
const getAuditText = async () => (await rollcall.admin.get('/audit')).text;

describe('an agent', () => {
  const OPTIONS = {
    visibility: 'public',
    priority: 1,
    weight: 7,
    labels: { region: 'eu' },
    capabilities: ['extra'],
    servedName: 'Other',
    probeInterval: 60,
    trafficSplit: { '1.0.0': 10 },
    deprecation: { sunset: '2040-01-01' },
  };

  it('returns to the default of every option that is removed from the file', async () => {
    const card = buildCard('reset');
    await apply([{ card, ...OPTIONS }]);
    expect((await apply([{ card }])).results).toMatchObject([
      { changes: expect.arrayContaining(Object.keys(OPTIONS)) },
    ]);
    const agent = await getAgent('reset');
    expect(agent).toMatchObject({ visibility: 'internal', capabilities: [] });
    expect(agent.instances).toMatchObject([{ priority: 10, weight: 1 }]);
    expect(JSON.stringify(agent)).not.toMatch(/region|Other|2040|trafficSplit":\{/);
  });

  it('takes a wider visibility and other scopes from the file', async () => {
    const card = buildCard('widened');
    await apply([{ card, scopes: ['hr'] }]);
    await apply([{ card, scopes: ['finance'] }]);
    expect((await getAgent('widened')).scopes).toEqual(['finance']);
    await apply([{ card, visibility: 'public' }]);
    expect(await getAgent('widened')).toMatchObject({ visibility: 'public', scopes: [] });
  });

  it('is not published by an item that omits its visibility', async () => {
    const card = buildCard('secret');
    await apply([{ card, scopes: ['hr'] }]);
    expect(await apply([card])).toMatchObject({
      code: 1,
      results: [{ error: expect.stringContaining('"visibility"') }],
    });
    expect((await getAgent('secret')).visibility).toBe('restricted');
  });

  it('loses a patched weight, which --check reports and does not change', async () => {
    const items = [{ card: buildCard('patched'), weight: 3 }];
    await apply(items);
    const [{ id }] = (await getAgent('patched')).instances;
    await rollcall.admin.patch(`/agents/patched/instances/${id}`, { weight: 50 });
    expect(await apply(items, '--check')).toMatchObject({
      code: 5,
      results: [{ changes: ['weight'] }],
    });
    expect((await getAgent('patched')).instances).toMatchObject([{ weight: 50 }]);
    await apply(items);
    expect((await getAgent('patched')).instances).toMatchObject([{ weight: 3 }]);
    expect((await apply(items, '--check')).code).toBe(0);
  });

  it('stays drained, and is reported as overridden', async () => {
    const items = [buildCard('drained')];
    await apply(items);
    const [{ id }] = (await getAgent('drained')).instances;
    await rollcall.admin.patch(`/agents/drained/instances/${id}`, { draining: true });
    expect(await apply(items)).toMatchObject({ code: 0, outcomes: ['drained overridden'] });
    expect((await apply(items, '--check')).code).toBe(5);
    expect((await getAgent('drained')).instances).toMatchObject([{ status: 'draining' }]);
  });

  it('keeps the card of a running process, and is reported as overridden', async () => {
    const items = [buildCard('running')];
    await apply(items);
    await rollcall.admin.register({ card: buildCard('running', { version: '9.0.0' }), ttl: 600 });
    expect((await apply(items)).outcomes).toEqual(['running overridden']);
    expect((await getAgent('running')).version).toBe('9.0.0');
  });

  it('fails without a set if its URL has changed', async () => {
    await apply([buildCard('moved', { url: 'https://old.example.com/' })]);
    expect(await apply([buildCard('moved', { url: 'https://new.example.com/' })])).toMatchObject({
      code: 1,
      results: [{ error: expect.stringContaining('https://old.example.com/') }],
    });
  });

  it('rejects items that contradict each other', async () => {
    const items = ['a', 'b'].map((owner) => ({
      card: buildCard('disputed', { url: `https://${owner}.example.com/` }),
      owner,
    }));
    expect((await apply(items)).outcomes).toEqual(['disputed created', 'disputed failed']);
  });
});

describe('owner', () => {
  it('applies to admission, and to the first change of the agent', async () => {
    const rules = [
      { name: 'pay', type: 'reserve-capability', capability: 'pay', owners: ['bank'] },
    ];
    const agents = [{ card: buildCard('teller', { skills: ['pay'] }), owner: 'bank' }];
    expect((await apply({ rules, agents })).outcomes).toEqual(['pay created', 'teller created']);
    expect((await getAgent('teller')).owner).toBe('bank');
  });

  it('is not replaced by the admin if the item that sets it is invalid', async () => {
    const items = [
      { card: buildCard('orphan'), owner: 'bank', wieght: 1 },
      buildCard('orphan', { url: 'https://b.example.com/' }),
    ];
    expect((await apply(items)).code).toBe(1);
    expect((await rollcall.admin.get('/agents/orphan')).status).toBe(404);
  });

  it('is changed by an admin, and kept if omitted', async () => {
    const card = buildCard('transferred');
    for (const owner of ['a', 'b', undefined]) await apply([{ card, owner }]);
    expect((await getAgent('transferred')).owner).toBe('b');
  });

  it('cannot be another team for a non-admin', async () => {
    const { token } = await rollcall.createClient('team');
    const { results } = await apply([{ card: buildCard('forged'), owner: 'bank' }], '', token);
    expect(results).toMatchObject([{ error: expect.stringContaining('Only an admin') }]);
  });
});

describe('a catalogue', () => {
  it('is planned, applied, and then applied again without a logged change', async () => {
    const host = await mock(() => buildCard('fetched'));
    const catalogue = {
      agents: [
        { card: buildCard('pair'), namespace: 'prod', owner: 'shop', scopes: ['hr'] },
        {
          card: buildCard('pair', { url: 'https://b.example.com/', version: '2.0.0' }),
          namespace: 'prod',
          trafficSplit: { '2.0.0': 10 },
        },
        { card: buildCard('pair') },
        { cardUrl: host.url, namespace: 'prod' },
      ],
      clients: [{ id: 'shop-ci', scopes: ['agents:write'], namespace: 'prod' }],
      namespaces: [{ name: 'prod', quotas: { agents: 5 } }],
    };
    const planned = await apply(catalogue, '--set all --dry-run');
    expect(await apply(catalogue, '--set all')).toMatchObject({
      code: 0,
      outcomes: planned.outcomes,
    });
    expect((await rollcall.admin.get('/agents/pair?namespace=prod')).body).toMatchObject({
      owner: 'shop',
      visibility: 'restricted',
      trafficSplit: { '2.0.0': 10 },
    });
    const auditText = await getAuditText();
    const { results } = await apply(catalogue, '--set all --prune');
    expect(results.map(({ outcome }) => outcome)).toEqual(Array(6).fill('unchanged'));
    expect(await getAuditText()).toBe(auditText);
  });

  it('resets the members that are removed from a resource', async () => {
    const client = { id: 'reader', scopes: ['agents:read'] };
    await apply({
      namespaces: [{ name: 'dev', anonymousReads: 'public', dnsNetworks: [] }],
      clients: [{ ...client, owner: 'x', namespace: 'dev', readNamespaces: ['default'] }],
    });
    const catalogue = { namespaces: [{ name: 'dev' }], clients: [client] };
    expect((await apply(catalogue)).outcomes).toEqual(['dev updated', 'reader updated']);
    expect((await apply(catalogue)).outcomes).toEqual(['dev unchanged', 'reader unchanged']);
  });

  it('sets and clears the namespace of a rule, a signer and a webhook', async () => {
    await apply({ namespaces: [{ name: 'scoped' }] });
    const catalogue = {
      signers: [{ name: 'acme', domains: ['example.com'], jwks: (await createTestKey()).jwks }],
      rules: [{ name: 'hide', type: 'require-scope', capability: 'x', scope: 'x' }],
      webhooks: [{ name: 'hook', url: (await mock(() => ({}))).url, events: ['log.gap'] }],
    };
    const listChanges = async (flags: string) =>
      (await apply(catalogue, flags)).results.map(
        ({ outcome, changes = [] }) => `${outcome} ${changes.join()}`,
      );
    await apply(catalogue, '--namespace scoped');
    expect(await listChanges('--namespace scoped')).toEqual(Array(3).fill('unchanged '));
    expect(await listChanges('')).toEqual(Array(3).fill('updated namespace'));
    expect(await listChanges('')).toEqual(Array(3).fill('unchanged '));
  });

  it('does not move a resource to the namespace of --namespace', async () => {
    const clients = [{ id: 'fixed', scopes: ['agents:read'] }];
    await apply({ namespaces: [{ name: 'other' }], clients });
    expect((await apply({ clients }, '--namespace other')).outcomes).toEqual(['fixed failed']);
  });

  it.each([
    ['inside a bare card', [{ ...buildCard('bare'), namespace: 'prod' }], 'inside a card'],
    ['at the top level', { namespace: 'prod', agents: [buildCard('bare')] }, 'top level'],
    ['that YAML rounds', '- card: {name: a}\n  trafficSplit: {2.10: 5}\n', '"2.10"'],
  ])('rejects a member %s', async (_title, content, message) => {
    expect((await apply(content)).results).toMatchObject([
      { error: expect.stringContaining(message) },
    ]);
  });
});
