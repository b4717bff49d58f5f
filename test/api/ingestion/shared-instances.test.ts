import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall({ ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1' });
const mock = useMocks();

describe('leases with two cards at one URL', () => {
  let oldLeaseId: string;
  beforeAll(async () => {
    const register = (version: string, skill: string) =>
      rollcall.admin.register({ card: buildCard('rolling', { version, skills: [skill] }) });
    oldLeaseId = (await register('1.0.0', 'translate')).lease.id;
    await register('2.0.0', 'summarise');
  });

  test.each([
    ['', '2.0.0'],
    ['capability=summarise', '2.0.0'],
    ['capability=translate', '1.0.0'],
    ['version=^1', '1.0.0'],
    ['q=translate', '1.0.0'],
  ])('?%s finds the instance once, with the card %s', async (query, version) => {
    const { agents } = assertSuccess(await rollcall.admin.get(`/agents?${query}`));
    expect(agents).toMatchObject([{ id: 'rolling', version, instances: [{ status: 'healthy' }] }]);
  });

  test('a filter must hold for one card', async () => {
    expect(await rollcall.admin.listAgentIds('capability=translate&capability=summarise')).toEqual(
      [],
    );
  });

  test('DNS and zone transfers have the capabilities of both', async () => {
    const dns = new DnsClient(rollcall.dnsPort);
    const records = (await dns.queryTcpStream('', 'AXFR')).flatMap(({ answers }) => answers);
    for (const capability of ['translate', 'summarise']) {
      expect(await dns.querySrv(capability)).toHaveLength(1);
      expect(records.map(({ name }) => name)).toContain(`_a2a._tcp.${capability}.agents.internal`);
    }
  });

  test("a capability ends with its card's last lease", async () => {
    await rollcall.admin.delete(`/leases/${oldLeaseId}`);
    expect(await rollcall.admin.listAgentIds('capability=translate')).toEqual([]);
  });
});

test.each([
  ['first', [true, false]],
  ['last', [false, true]],
])('a lease that was pinned %s stays when its card moves', async (id, pins) => {
  const [oldUrl, newUrl] = ['https://old.example.com/', 'https://new.example.com/'];
  let url = oldUrl;
  const host = await mock(() => buildCard(id, { url }));
  for (const isPinned of pins) {
    const endpoint = isPinned ? oldUrl : undefined;
    await rollcall.admin.register({ cardUrl: `${host.url}/card.json`, endpoint });
  }

  url = newUrl;
  assertSuccess(await rollcall.admin.post(`/agents/${id}/refresh`));
  const { instances } = await rollcall.admin.getAgent(id);
  expect(Object.fromEntries(instances.map(({ url, leases }) => [url, leases]))).toEqual({
    [oldUrl]: 1,
    [newUrl]: 1,
  });
});

test('each card URL of an instance is refreshed', async () => {
  const skills = { '/a.json': 'alpha', '/b.json': 'beta' };
  const host = await mock(({ path }) => buildCard('two-urls', { skills: [skills[path]] }));
  for (const path of Object.keys(skills))
    await rollcall.admin.register({ cardUrl: host.url + path });

  skills['/a.json'] = 'gamma';
  assertSuccess(await rollcall.admin.post('/agents/two-urls/refresh'));
  expect(await rollcall.admin.listAgentIds('capability=gamma')).toEqual(['two-urls']);
  expect(await rollcall.admin.listAgentIds('capability=alpha')).toEqual([]);
});

test('a renewal reports a drain', async () => {
  const { lease, instanceId } = await rollcall.admin.register({ card: buildCard('drained') });
  await rollcall.admin.patch(`/agents/drained/instances/${instanceId}`, { draining: true });
  const { warnings } = assertSuccess(await rollcall.admin.put(`/leases/${lease.id}`));
  expect(warnings).toMatchObject([{ code: 'draining' }]);
});
