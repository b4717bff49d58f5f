import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api, reader: Api;

beforeAll(async () => {
  team = await rollcall.createClient('team');
  reader = await rollcall.createClient('reader', ['agents:read']);
});
afterEach(() => rollcall.admin.delete('/rules/the-rule'));

const addRule = async (body: object, query = '') =>
  assertSuccess(await rollcall.admin.post(`/rules${query}`, { name: 'the-rule', ...body }));
const buildReserveRule = (capability: string) => ({
  type: 'reserve-capability',
  capability,
  owners: ['bank'],
});
const querySrv = (capability: string) => new DnsClient(rollcall.dnsPort).querySrv(capability);

describe('a rule that is added while a violator renews', () => {
  test('removes it from HTTP, search and DNS before the response', async () => {
    await team.register({ card: buildCard('squatter', { skills: ['payments'] }) });
    expect(await querySrv('payments')).toHaveLength(1);

    await addRule(buildReserveRule('payments'));
    expect(await reader.listAgentIds('capability=payments')).toEqual([]);
    expect(await reader.listAgentIds('q=payments')).toEqual([]);
    expect(await querySrv('payments')).toEqual([]);
    expect(await reader.getAgent('squatter')).toMatchObject({
      status: 'offline',
      reason: 'rule_violation',
      instances: [],
    });
  });

  test('reports the rule to the owner, in the detail and in each renewal', async () => {
    const { lease } = await team.register({ card: buildCard('informed', { skills: ['loans'] }) });
    await addRule(buildReserveRule('loans'));

    const message = expect.stringContaining('"the-rule"');
    expect((await team.getAgent('informed')).instances).toMatchObject([
      { status: 'offline', reason: 'rule_violation', violation: { rule: 'the-rule', message } },
    ]);
    expect(assertSuccess(await team.put(`/leases/${lease.id}`)).warnings).toMatchObject([
      { code: 'rule_violation', message },
    ]);
  });

  test('restores it, with the same lease, when the rule is deleted', async () => {
    const { lease } = await team.register({
      card: buildCard('returning', { skills: ['refunds'] }),
    });
    await addRule(buildReserveRule('refunds'));
    await rollcall.admin.delete('/rules/the-rule');

    expect(await reader.listAgentIds('capability=refunds&status=healthy')).toEqual(['returning']);
    expect(assertSuccess(await team.put(`/leases/${lease.id}`))).not.toHaveProperty('warnings');
  });

  test('leaves the instances that comply', async () => {
    const owner = await rollcall.createClient('confined');
    await owner.register({ card: buildCard('split'), endpoint: 'https://a.inside.example/' });
    await owner.register({ card: buildCard('split'), endpoint: 'https://a.outside.example/' });
    await addRule({ type: 'confine-owner', owner: 'confined', hosts: ['*.inside.example'] });

    const { agents } = assertSuccess(await reader.get('/agents?owner=confined'));
    expect(agents[0].instances).toMatchObject([{ url: 'https://a.inside.example/' }]);
  });

  test("hides only the violating card of an instance's leases", async () => {
    await team.register({ card: buildCard('mixed', { skills: ['ledger'] }) });
    await team.register({ card: buildCard('mixed', { skills: ['ledger', 'wires'] }) });
    await addRule(buildReserveRule('wires'));

    expect(await reader.listAgentIds('capability=wires')).toEqual([]);
    expect(await reader.listAgentIds('capability=ledger')).toEqual(['mixed']);
  });

  test('restores a card that was registered by URL once it complies', async () => {
    let skills = ['audit', 'cheques'];
    const host = await mock(() => buildCard('by-url', { skills }));
    await team.register({ cardUrl: `${host.url}/card.json` });
    await addRule(buildReserveRule('cheques'));
    expect(await reader.listAgentIds('capability=audit')).toEqual([]);

    skills = ['audit'];
    assertSuccess(await team.post('/agents/by-url/refresh'));
    expect(await reader.listAgentIds('capability=audit')).toEqual(['by-url']);
  });

  test('covers the plain name if it is typed in full-width letters', async () => {
    await team.register({ card: buildCard('narrow', { skills: ['escrow'] }) });
    await addRule(buildReserveRule('Ｅｓｃｒｏｗ'));
    expect(await reader.listAgentIds('capability=escrow')).toEqual([]);
  });
});

test('a rule applies to an agent that an admin transfers to another owner', async () => {
  const bank = await rollcall.createClient('bank');
  await addRule(buildReserveRule('deposits'));
  await bank.register({ card: buildCard('moved', { skills: ['deposits'] }) });

  const entry = assertSuccess(await rollcall.admin.patch('/agents/moved', { owner: 'team' }));
  expect(entry).toMatchObject({ status: 'offline', reason: 'rule_violation' });
});

describe('under require-verified', () => {
  async function registerSigned(name: string) {
    const key = await createTestKey();
    const keyServer = { body: key.jwks as object, status: 200 };
    const host = await mock((_, response) => {
      response.statusCode = keyServer.status;
      return keyServer.body;
    });
    const signer = { name, jwksUrl: host.url, domains: ['example.com'], refreshInterval: 1 };
    assertSuccess(await rollcall.admin.post('/signers', signer));
    await addRule({ type: 'require-verified', capabilities: [name] });
    await team.register({ card: await key.sign(buildCard(name, { skills: [name] })) });
    return { key, keyServer };
  }

  test('a withdrawn key removes its agent until the key is published again', async () => {
    const { key, keyServer } = await registerSigned('withdrawn');

    keyServer.body = { keys: [] };
    await waitUntil(async () => expect(await querySrv('withdrawn')).toEqual([]));
    expect(await reader.getAgent('withdrawn')).toMatchObject({ reason: 'rule_violation' });

    keyServer.body = key.jwks;
    await waitUntil(async () => expect(await querySrv('withdrawn')).toHaveLength(1));
  });

  test('neither a failing key server nor a restart removes an agent', async () => {
    const { keyServer } = await registerSigned('steady');
    const waitForFetchError = (status: number) => {
      keyServer.status = status;
      return waitUntil(async () => {
        const { signers } = assertSuccess(await rollcall.admin.get('/signers'));
        const { fetchError } = signers.find(({ name }) => name === 'steady');
        expect(fetchError?.message).toContain(String(status));
      });
    };

    await waitForFetchError(500);
    await rollcall.restart();
    await waitForFetchError(503);

    expect(await querySrv('steady')).toHaveLength(1);
    const { events } = assertSuccess(await rollcall.admin.get('/audit?kind=agent&subject=steady'));
    expect(events.map(({ action }) => action)).toEqual(['agent.registered']);
  });
});

describe('a dry run', () => {
  test('lists the violators and stores nothing', async () => {
    const { instanceId } = await team.register({
      card: buildCard('spared', { skills: ['bonds'] }),
    });
    const body = { name: 'the-rule', ...buildReserveRule('bonds') };
    const response = await rollcall.admin.post('/rules?dryRun=true', body);

    expect(response.status).toBe(200);
    expect(response.body).toMatchObject({
      violations: [{ agent: 'spared', instance: instanceId }],
      violationCount: 1,
    });
    expect(await reader.listAgentIds('capability=bonds')).toEqual(['spared']);
    expect(assertSuccess(await rollcall.admin.get('/rules')).rules).toEqual([]);
  });

  test('of a replacement leaves the stored rule', async () => {
    await team.register({ card: buildCard('replaced', { skills: ['shares'] }) });
    await addRule(buildReserveRule('unused'));
    const body = { name: 'the-rule', ...buildReserveRule('shares') };
    const report = assertSuccess(await rollcall.admin.put('/rules/the-rule?dryRun=true', body));

    expect(report.violations).toMatchObject([{ agent: 'replaced' }]);
    expect(await reader.listAgentIds('capability=shares')).toEqual(['replaced']);
  });

  test('of require-scope lists the agents that it would hide', async () => {
    await team.register({ card: buildCard('payroll', { skills: ['salaries'] }) });
    const rule = { type: 'require-scope', capability: 'salaries', scope: 'hr' };
    expect(await addRule(rule, '?dryRun=true')).toMatchObject({ hiddenAgents: ['payroll'] });
    expect(await reader.listAgentIds('capability=salaries')).toEqual(['payroll']);
  });

  test('is rejected with the same error as the real request', async () => {
    await addRule(buildReserveRule('unused'));
    await expect(addRule(buildReserveRule('other'), '?dryRun=true')).rejects.toThrow(
      'already_exists',
    );
  });
});

describe('a full-width capability', () => {
  /** The key that 0.1.0 gave the name, and stored in rules. */
  const storedKey = 'x-2b6298a5549c';
  beforeAll(() => team.register({ card: buildCard('wide', { skills: ['Ｂｉｌｌｉｎｇ'] }) }));

  test.each(['billing', storedKey])('is found as %s', async (key) => {
    expect(await reader.listAgentIds(`capability=${key}`)).toEqual(['wide']);
    expect(await querySrv(key)).toHaveLength(1);
  });

  test('is listed once', async () => {
    const { capabilities } = assertSuccess(await reader.get('/capabilities'));
    const names = capabilities.map(({ name }) => name);
    expect(names.filter((name) => name === 'billing' || name === storedKey)).toEqual(['billing']);
  });

  test('stays covered by a stored rule', async () => {
    await addRule({ type: 'require-scope', capability: storedKey, scope: 'finance' });
    expect(await reader.listAgentIds('capability=billing')).toEqual([]);
  });
});
