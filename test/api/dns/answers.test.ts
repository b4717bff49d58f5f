import { createHash } from 'node:crypto';
import { Resolver } from 'node:dns/promises';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient, formatSrvRecord, ZONE } from '../../support/dns-client.js';
import { waitUntil, sleep } from '../../support/wait.js';
import { Rollcall } from '../../support/rollcall.js';

let rollcall: Rollcall;
let dns: DnsClient;
let externalDns: DnsClient;

beforeAll(async () => {
  rollcall = await Rollcall.start({ ROLLCALL_DNS_INTERNAL: '127.0.0.1', ROLLCALL_RATE_LIMIT: '0' });
  dns = new DnsClient(rollcall.dnsPort);
  externalDns = new DnsClient(rollcall.dnsPort, '127.0.0.2');
});
afterAll(() => rollcall.stop());

function registerAgent(id, url, skills, options = {}) {
  return rollcall.admin.register({ id, card: buildCard(id, { url, skills }), ...options });
}

describe('SRV', () => {
  test("Node's resolver finds an agent, until its lease is released", async () => {
    const resolver = new Resolver();
    resolver.setServers([`127.0.0.1:${rollcall.dnsPort}`]);
    const { lease } = await registerAgent('reviewer', 'https://review.example.com/', [
      'code-review',
    ]);
    expect(await resolver.resolveSrv(`_a2a._tcp.code-review.${ZONE}`)).toMatchObject([
      { name: 'review.example.com', port: 443, priority: 10, weight: 1 },
    ]);

    await rollcall.admin.delete(`/leases/${lease.id}`);
    expect((await dns.queryUdp('_a2a._tcp.code-review', 'SRV')).code).toBe('NXDOMAIN');
  });

  test('an answer is authoritative and has a short TTL', async () => {
    await registerAgent('tuned', 'http://tuned.example.com.:8080/', ['tuning']);
    const response = await dns.queryUdp('_a2a._tcp.tuning', 'SRV');
    expect(response.header).toMatchObject({ id: 7400, qr: 1, aa: 1, tc: 0, rd: 1, ra: 0 });
    expect(response.answers).toMatchObject([{ ttl: 5, target: 'tuned.example.com', port: 8080 }]);
  });

  test('an answer reflects a weight change or a drain immediately', async () => {
    const { agent } = await registerAgent('updated', 'http://updated.example.com:8080/', [
      'updating',
    ]);
    expect(await dns.querySrv('updating')).toEqual(['10 1 8080 updated.example.com']);

    const instance = `/agents/updated/instances/${agent.instances[0].id}`;
    assertSuccess(await rollcall.admin.patch(instance, { priority: 3, weight: 70 }));
    expect(await dns.querySrv('updating')).toEqual(['3 70 8080 updated.example.com']);
    assertSuccess(await rollcall.admin.patch(instance, { draining: true }));
    expect(await dns.querySrv('updating')).toEqual([]);
  });

  test('an instance of unknown health is omitted', async () => {
    await registerAgent('unproven', 'https://unproven.example.com/', ['guessing'], {
      ttl: undefined,
    });
    expect((await dns.queryUdp('_a2a._tcp.guessing', 'SRV')).code).toBe('NXDOMAIN');
  });

  test('agents that share a host and port share one record, but not their PTRs', async () => {
    await registerAgent('path-a', 'https://gateway.example.com/a', ['routing'], { priority: 20 });
    await registerAgent('path-b', 'https://gateway.example.com/b', ['routing'], { priority: 5 });
    expect(await dns.querySrv('routing')).toEqual(['5 1 443 gateway.example.com']);
    expect((await dns.queryUdp('_a2a._tcp.routing', 'PTR')).answers).toHaveLength(2);
  });

  test('an instance of assumed health gets a higher priority value than the others', async () => {
    await registerAgent('asleep', 'https://asleep.example.com/', ['waking'], { probe: 'assume' });
    expect(await dns.querySrv('waking')).toEqual(['10 1 443 asleep.example.com']);
    await registerAgent('awake', 'https://awake.example.com/', ['waking'], { priority: 30 });
    expect((await dns.queryUdp('_a2a._tcp.waking', 'SRV')).answers.map(formatSrvRecord)).toEqual([
      '30 1 443 awake.example.com',
      '31 1 443 asleep.example.com',
    ]);
  });

  test('during a rollout, each instance is listed under the capabilities of its own card', async () => {
    await registerAgent('rolling', 'https://old.example.com/', ['old-trick']);
    await registerAgent('rolling', 'https://new.example.com/', ['new-trick']);
    expect(await dns.querySrv('old-trick')).toEqual(['10 1 443 old.example.com']);
    expect(await dns.querySrv('new-trick')).toEqual(['10 1 443 new.example.com']);
    expect((await dns.queryTcp('_a2a._tcp', 'SRV')).answers.map(formatSrvRecord)).toEqual(
      expect.arrayContaining(['10 1 443 old.example.com', '10 1 443 new.example.com']),
    );
  });

  test.each([
    ['http://192.0.2.7:9000/', '192-0-2-7', 'A', '192.0.2.7'],
    ['http://[2001:db8::7]:9000/', '2001-db8-0-0-0-0-0-7', 'AAAA', '2001:db8::7'],
  ] as const)(
    '%s gets a name with an address, while it is in use',
    async (url, label, type, address) => {
      const { lease } = await registerAgent('numeric', url, ['counting']);
      const name = `${label}.ip.hosts.${ZONE}`;
      const response = await dns.queryUdp('_a2a._tcp.counting', 'SRV');
      expect(response.answers).toMatchObject([{ target: name }]);
      expect(response.additionals).toMatchObject([{ name, address }]);
      expect((await dns.queryUdp(`${name}.`, type)).answers).toMatchObject([{ address }]);

      await rollcall.admin.delete(`/leases/${lease.id}`);
      expect((await dns.queryUdp(`${name}.`, type)).code).toBe('NXDOMAIN');
    },
  );
});

describe('DNS-SD and DNS-AID', () => {
  async function browseService(capability) {
    const [{ domain }] = (await dns.queryUdp(`_a2a._tcp.${capability}`, 'PTR')).answers;
    const [txt] = (await dns.queryTcp(`${domain}.`, 'TXT')).answers;
    const [srv] = (await dns.queryUdp(`${domain}.`, 'SRV')).answers;
    return { domain, srv: formatSrvRecord(srv), txt: txt.data };
  }

  test('an agent under a path and tenant is reachable from DNS alone', async () => {
    const url = 'https://shared.example.com:8443/agents/billing';
    const supportedInterfaces = [
      { url, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0', tenant: 'açme=1' },
    ];
    const { agent } = await rollcall.admin.register({
      card: buildCard('Billing', { supportedInterfaces, skills: ['invoicing'] }),
    });
    expect(await browseService('invoicing')).toEqual({
      domain: `${agent.instances[0].id}._a2a._tcp.invoicing.${ZONE}`,
      srv: '10 1 8443 shared.example.com',
      txt: [
        'txtvers=1',
        'agent=billing',
        `url=${url}`,
        `card=${agent.cardUrl}`,
        'binding=HTTP+JSON',
        'version=1.0',
        'tenant=açme=1',
        'trust=unsigned',
      ],
    });
    const otherService = await dns.queryUdp(`${agent.instances[0].id}._a2a._tcp.routing`, 'TXT');
    expect(otherService.code).toBe('NXDOMAIN');
  });

  test('a URL that exceeds one TXT string is split into numbered parts', async () => {
    const url = `https://long.example.com/${'path/'.repeat(300)}`;
    await registerAgent('long', url, ['rambling']);
    const parts = (await browseService('rambling')).txt.filter((text) => text.startsWith('url'));
    expect(parts.map((text) => text.slice(0, 6))).toEqual(
      [1, 2, 3, 4, 5, 6, 7].map((n) => `url-${n}=`),
    );
    expect(parts.map((text) => text.slice(6)).join('')).toBe(url);
  });

  test('an agent has SVCB and TXT, even under the name of a capability', async () => {
    const { agent } = await registerAgent('poetry', 'https://poet.example.com/', [
      'poetry',
      'prose',
    ]);
    const cardResponse = await rollcall.admin.get('/agents/poetry/card');
    const [svcb] = (await dns.queryUdp('poetry', 'SVCB')).answers;
    const text = svcb.data.toString('latin1');
    expect(text).toContain('\0\x01\x04poet\x07example\x03com\0');
    expect(text).toContain(agent.cardUrl);
    expect(text).toContain(createHash('sha256').update(cardResponse.text).digest('base64url'));
    expect((await dns.queryUdp('poetry', 'TXT')).answers[0].data).toEqual([
      'capabilities=poetry,prose',
      'version=1.0.0',
      'url=https://poet.example.com/',
    ]);
    expect(await dns.querySrv('poetry')).toHaveLength(1);
  });

  const glue = [{ name: `127-0-0-1.ip.hosts.${ZONE}`, address: '127.0.0.1' }];

  test('the SVCB record of _index._agents targets the registry', async () => {
    const index = await externalDns.queryUdp('_index._agents', 'SVCB');
    expect(index.answers[0].data.subarray(-2).readUInt16BE()).toBe(
      Number(new URL(rollcall.url).port),
    );
    expect(index.additionals).toMatchObject(glue);
  });

  test('the NS record targets the registry', async () => {
    expect(await externalDns.queryUdp('', 'NS')).toMatchObject({
      answers: [{ ns: glue[0].name }],
      additionals: glue,
    });
  });
});

describe('negative responses', () => {
  beforeAll(() => registerAgent('denier', 'http://192.0.2.9/', ['denying']));

  test.each([
    ['192-0-2-9.ip.hosts', 'AAAA', 'NOERROR'],
    ['ip.hosts', 'A', 'NOERROR'],
    ['hosts', 'A', 'NOERROR'],
    ['_a2a._tcp.denying', 'A', 'NOERROR'],
    ['_tcp.denying', 'SRV', 'NOERROR'],
    ['denying', 'NS', 'NOERROR'],
    ['denying', 'ANY', 'NOERROR'],
    ['denier', 'A', 'NOERROR'],
    ['_tcp', 'A', 'NOERROR'],
    ['_agents', 'A', 'NOERROR'],
    ['', 'A', 'NOERROR'],
    ['_a2a._tcp.unheard-of', 'SRV', 'NXDOMAIN'],
    ['_tcp.unheard-of', 'SRV', 'NXDOMAIN'],
    ['unheard-of', 'A', 'NXDOMAIN'],
    ['_tcp.denier', 'SRV', 'NXDOMAIN'],
    ['_http._tcp.denying', 'SRV', 'NXDOMAIN'],
    ['_a2a._udp.denying', 'SRV', 'NXDOMAIN'],
    ['nobody._a2a._tcp.denying', 'TXT', 'NXDOMAIN'],
    ['198-51-100-1.ip.hosts', 'A', 'NXDOMAIN'],
    ['constructor', 'A', 'NXDOMAIN'],
  ] as const)('"%s" %s is %s, with an SOA that has a short TTL', async (name, type, code) => {
    expect(await dns.queryUdp(name, type)).toMatchObject({
      code,
      header: { aa: 1 },
      answers: [],
      authorities: [{ name: ZONE, ttl: 5, minimum: 5, admin: `hostmaster.${ZONE}` }],
    });
  });

  test('the SOA serial increases after a change, but not after a lease renewal', async () => {
    const before = await dns.getSerial();
    const { lease } = await registerAgent('serial', 'https://serial.example.com/', []);
    await waitUntil(async () => expect(await dns.getSerial()).toBeGreaterThan(before));
    // The serial advances once a second, and that increment may have been for an earlier change.
    const after = await waitUntil(async () => {
      const serial = await dns.getSerial();
      await sleep(1500);
      expect(await dns.getSerial()).toBe(serial);
      return serial;
    });
    assertSuccess(await rollcall.admin.put(`/leases/${lease.id}`));
    expect(await dns.getSerial()).toBe(after);
  });
});

describe('names', () => {
  test('every capability resolves at the name that the API shows, in any case', async () => {
    const skills = [
      'Spell Check',
      'spell.check',
      'spell-check',
      'análisis',
      'x'.repeat(80),
      '翻译',
      'C++',
    ];
    for (const [n, name] of skills.entries())
      await registerAgent(`n${n}`, `https://n${n}.example.com/`, [name]);
    const { capabilities } = assertSuccess(await rollcall.admin.get('/capabilities?limit=500'));

    for (const n of skills.keys()) {
      const [key] = (await rollcall.admin.getAgent(`n${n}`)).capabilities;
      const queryName = capabilities
        .find(({ name }) => name === key)
        .dnsName.replace(/[a-m]/g, (c) => c.toUpperCase());
      const { questions, answers } = await dns.queryUdp(`${queryName}.`, 'SRV');
      expect([questions[0].name, answers[0].name]).toEqual([queryName, queryName]);
      expect(answers.map(({ target }) => target)).toContain(`n${n}.example.com`);
    }
    expect(await dns.querySrv('spell-check')).toHaveLength(3);
  });
});

describe('visibility', () => {
  test.each([
    ['public', 1, 'NOERROR', 'NOERROR'],
    ['internal', 2, 'NOERROR', 'NXDOMAIN'],
    ['restricted', 3, 'NXDOMAIN', 'NXDOMAIN'],
  ])(
    'no name reveals a %s agent to an unauthorised client',
    async (visibility, n, expectedInternalCode, expectedExternalCode) => {
      const [id, skill] = [`${visibility}-agent`, `${visibility}-skill`];
      const { agent } = await registerAgent(id, `http://203.0.113.${n}/`, [skill], { visibility });
      const instance = `${agent.instances[0].id}._a2a._tcp`;
      const names = [
        id,
        skill,
        `_tcp.${skill}`,
        `_a2a._tcp.${skill}`,
        instance,
        `${instance}.${skill}`,
        `203-0-113-${n}.ip.hosts`,
      ];
      for (const name of names) {
        const codes = [
          (await dns.queryUdp(name, 'SRV')).code,
          (await externalDns.queryUdp(name, 'SRV')).code,
        ];
        expect([name, ...codes]).toEqual([name, expectedInternalCode, expectedExternalCode]);
      }
    },
  );

  test('an agent that becomes internal is removed from cached external answers', async () => {
    await registerAgent('shy', 'https://shy.example.com/', ['hiding'], { visibility: 'public' });
    expect(await externalDns.querySrv('hiding')).toHaveLength(1);
    assertSuccess(await rollcall.admin.patch('/agents/shy', { visibility: 'internal' }));
    expect(await externalDns.querySrv('hiding')).toEqual([]);
  });
});

/** More SRV records than fit in 64 KiB. */
const OVERFLOW_COUNT = 1300;

describe.each([9, 100, OVERFLOW_COUNT])('%i instances', (count) => {
  const name = `_a2a._tcp.pool-${count}`;
  const PREFERRED_COUNT = 3;

  beforeAll(async () => {
    const pendingIndexes = Array.from({ length: count }).keys();
    const runWorker = async () => {
      for (const n of pendingIndexes) {
        const url = `http://10.0.${n >> 8}.${n & 255}:${count}/`;
        const priority = n >= count - PREFERRED_COUNT ? 1 : 10;
        await registerAgent(`pool-${count}-${n % 50}`, url, [`pool-${count}`], { priority });
      }
    };
    await Promise.all(Array.from({ length: 32 }, runWorker));
  });

  test.each([
    [undefined, 512],
    [1232, 1232],
    [65_000, 1232],
  ])(
    'over UDP with EDNS size %s, complete records fill %i bytes in priority order',
    async (edns, limit) => {
      const { bytes, header, answers, additionals, opt } = await dns.queryUdp(name, 'SRV', {
        edns,
      });
      expect(bytes.length).toBeLessThanOrEqual(limit);
      expect(opt?.class).toBe(edns && 1232);
      expect(answers.slice(0, PREFERRED_COUNT + 1).map(({ priority }) => priority)).toEqual([
        1, 1, 1, 10,
      ]);
      const isComplete = count === 9 && limit === 1232;
      expect([header.tc, answers.length === count, additionals.length]).toEqual(
        isComplete ? [0, true, count] : [1, false, 0],
      );
      expect(isComplete || bytes.length > limit - 60).toBe(true);
    },
  );

  test('over TCP, the response has all records that fit in 64 KiB', async () => {
    const { bytes, header, answers } = await dns.queryTcp(name, 'SRV');
    expect(header.tc).toBe(0);
    expect(bytes.length).toBeLessThan(65_536);
    expect(new Set(answers.map(formatSrvRecord)).size).toBe(answers.length);
    expect(answers.length).toBeGreaterThanOrEqual(Math.min(count, 1100));
    expect(answers.length < count).toBe(count === OVERFLOW_COUNT);
  });

  test('repeated queries vary the first record and the truncated records', async () => {
    const responses = [];
    while (responses.length < 60)
      responses.push((await dns.queryUdp(name, 'SRV')).answers.map(formatSrvRecord));
    expect(new Set(responses.map(([first]) => first)).size).toBe(PREFERRED_COUNT);
    expect(new Set(responses.flat()).size).toBeGreaterThanOrEqual(Math.min(count, 50));
  });
});
