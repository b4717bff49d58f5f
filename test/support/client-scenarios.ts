import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { assertSuccess } from './api.js';
import { buildCard } from './cards.js';
import { parseJsonLines, useChildProcesses } from './children.js';
import { waitUntil } from './wait.js';
import { useMocks, useRollcall } from './fixtures.js';
import { useGateways } from './gateway.js';
import { findFreePort } from './ports.js';
import { Child } from './processes.js';
import { ADMIN_SECRET } from './rollcall.js';

const REGISTRATION_LOG = /^rollcall: Registered \S+ as instance \S+\.\n$/;

/**
 * Defines the conformance tests of a client. `program` runs the script `driver`, which takes a
 * command and JSON arguments.
 */
export function defineClientScenarios(program: string, driver: string): void {
  const rollcall = useRollcall();
  const openGateway = useGateways(rollcall);
  const startMock = useMocks();
  const trackChild = useChildProcesses();
  const unprobedOptions = { probe: 'none', ttl: 60 };
  const shortTtlOptions = { probe: 'none', ttl: 2 };

  function startDriver([command, ...args]: [string, ...unknown[]], env = {}) {
    const argv = [driver, command, ...args.map((arg) => JSON.stringify(arg))];
    const settings = { ROLLCALL_URL: rollcall.url, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET, ...env };
    return trackChild(new Child(program, argv, settings));
  }
  async function runDriver(command: [string, ...unknown[]], env = {}) {
    const { stdout, stderr } = await startDriver(command, env).result();
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }
  const waitForOutput = (child: Child, line: unknown) =>
    waitUntil(() => expect(parseJsonLines(child)).toContainEqual(line));
  const waitForAgent = (id: string, expected: object) =>
    waitUntil(async () => expect(await rollcall.admin.getAgent(id)).toMatchObject(expected));
  const registerAgent = (name: string, skill: string, options = {}) =>
    rollcall.admin.register({ card: buildCard(name, { skills: [skill] }), ...options });
  async function createClient(id: string, scopes: string[]) {
    const { body } = await rollcall.admin.post('/clients', { id, scopes });
    return { ROLLCALL_CLIENT_ID: id, ROLLCALL_CLIENT_SECRET: body.secret };
  }

  describe('announce', () => {
    it('registers with its options, and releases on SIGTERM', async () => {
      const options = {
        ...unprobedOptions,
        endpoint: 'https://eu.example.com/a2a',
        labels: { a: 'ü' },
      };
      const child = startDriver(['announce', buildCard('Revisión'), options]);
      await waitForAgent('revision', {
        name: 'Revisión',
        status: 'healthy',
        instances: [{ url: options.endpoint, labels: options.labels }],
      });
      await waitUntil(() => expect(child.stderr).toMatch(REGISTRATION_LOG));
      await child.kill('SIGTERM');
      await waitForAgent('revision', { status: 'offline', reason: 'lease_released' });
      expect([child.process.signalCode, child.stderr]).toEqual([
        'SIGTERM',
        expect.stringMatching(REGISTRATION_LOG),
      ]);
    });

    it('registers with added capabilities and a served name', async () => {
      const options = { ...unprobedOptions, capabilities: ['forecast'], servedName: 'Original' };
      startDriver(['announce', buildCard('Generated'), options]);
      await waitForAgent('generated', { capabilities: expect.arrayContaining(['forecast']) });
    });

    it('logs only its registration if the card is served a moment after the start', async () => {
      let requestCount = 0;
      const agent = await startMock((_, response) =>
        ++requestCount > 2 ? buildCard('Late') : void response.destroy(),
      );
      const child = startDriver(['announce', agent.url, unprobedOptions]);
      await waitUntil(() => expect(child.stderr).toContain('Registered'));
      expect(child.stderr).toMatch(REGISTRATION_LOG);
    });

    it('warns with the cause if the card is still not served after the ttl', async () => {
      const url = `http://127.0.0.1:${await findFreePort()}`;
      const child = startDriver(['announce', url, { ttl: 0.3 }]);
      await waitUntil(() => expect(child.stderr).toContain(`No card was found. ${url}`));
    });

    it('releases on SIGINT, and exits with that signal', async () => {
      const child = startDriver(['announce', buildCard('Interrupted'), unprobedOptions]);
      await waitForAgent('interrupted', { status: 'healthy' });
      await child.kill('SIGINT');
      expect(child.process.signalCode).toBe('SIGINT');
      await waitForAgent('interrupted', { reason: 'lease_released' });
    });

    it('releases a lease whose registration was in flight at SIGTERM', async () => {
      const { agent } = await registerAgent('Template', 'template');
      const registration = Promise.withResolvers<object>();
      const registry = await startMock(({ method }) =>
        method === 'POST' ? registration.promise : {},
      );
      const env = { ROLLCALL_URL: registry.url, ROLLCALL_TOKEN: 'token' };
      const child = startDriver(['announce', buildCard('Template'), unprobedOptions], env);
      await waitUntil(() => expect(registry.requests).toHaveLength(1));
      const exited = child.kill('SIGTERM');
      registration.resolve({ agent, instanceId: 'i', lease: { id: 'pending' }, warnings: [] });
      await exited;
      expect(registry.requests.at(-1)).toMatchObject({ method: 'DELETE', path: '/leases/pending' });
    });

    it('registers with a new token once the missing scope is granted', async () => {
      const env = await createClient('promoted', ['agents:read']);
      const child = startDriver(['announce', buildCard('Promoted'), unprobedOptions], env);
      await waitForOutput(child, { refused: 'insufficient_scope' });
      await rollcall.admin.patch('/clients/promoted', { scopes: ['agents:write'] });
      await waitForAgent('promoted', { status: 'healthy' });
    });

    it('keeps renewing the lease while a changed card is rejected', async () => {
      // A mock registry, because a real lease with a short `ttl` can expire on a loaded machine.
      const { agent: entry } = await registerAgent('Template', 'template');
      const registry = await startMock(({ body }, response) => {
        if (!body.includes('Rejected'))
          return { agent: entry, instanceId: 'i', lease: { id: 'steady' }, warnings: [] };
        response.writeHead(422, { 'content-type': 'application/problem+json' });
        return void response.end(JSON.stringify({ code: 'invalid_card', detail: 'Rejected.' }));
      });
      let servedCard = buildCard('Steady');
      const agent = await startMock(() => servedCard);
      const child = startDriver(['announce', agent.url, { ttl: 0.3 }], {
        ROLLCALL_URL: registry.url,
        ROLLCALL_TOKEN: 'token',
      });
      await waitUntil(() => expect(child.stderr).toContain('Registered'));
      servedCard = buildCard('Steady', { description: 'Rejected' });
      await waitUntil(() => expect(child.stderr).toContain('REFUSED'));
      const listLeaseMethods = () =>
        registry.requests
          .filter(({ path }) => path === '/leases/steady')
          .map(({ method }) => method);
      const renewalCount = listLeaseMethods().length;
      await waitUntil(() => expect(listLeaseMethods().length).toBeGreaterThan(renewalCount + 3));
      expect(listLeaseMethods()).not.toContain('DELETE');
    });

    it('logs that the instance is not discoverable when it registers', async () => {
      await registerAgent('Suspect', 'suspect');
      await rollcall.admin.patch('/agents/suspect', { suspended: true, reason: 'Under review.' });
      const child = startDriver(['announce', buildCard('Suspect'), unprobedOptions]);
      await waitUntil(() =>
        expect(child.stderr).toMatch(/not discoverable \(suspended\).*Under review/),
      );
    });

    it('logs each change in discoverability once', async () => {
      const { agent } = await registerAgent('Template', 'template');
      const buildWarningResponse = (code: string) => ({
        warnings: [{ code, path: 'id', message: 'Cause.' }],
      });
      const renewals = [
        buildWarningResponse('draining'),
        buildWarningResponse('rule_violation'),
        buildWarningResponse('rule_violation'),
        {},
        {},
      ];
      const registry = await startMock(({ method }) =>
        method === 'POST'
          ? { agent, instanceId: 'i', lease: { id: 'l' }, ...buildWarningResponse('draining') }
          : (renewals.shift() ?? buildWarningResponse('suspended')),
      );
      const env = { ROLLCALL_URL: registry.url, ROLLCALL_TOKEN: 'token' };
      const child = startDriver(['announce', buildCard('Template'), { ttl: 0.3 }], env);
      await waitUntil(() => expect(child.stderr).toContain('suspended'));
      expect(child.stderr.trim().split('\n')).toEqual([
        'rollcall: Registered template as instance i.',
        'rollcall: Instance i is not discoverable (draining). Cause.',
        'rollcall: Instance i is not discoverable (rule_violation). Cause.',
        'rollcall: Instance i is no longer excluded from discovery.',
        'rollcall: Instance i is not discoverable (suspended). Cause.',
      ]);
    });

    it('logs an option that the registry overruled', async () => {
      await registerAgent('Scoped', 'scoped', { visibility: 'restricted', scopes: ['a', 'b'] });
      const child = startDriver([
        'announce',
        buildCard('Scoped'),
        { ...unprobedOptions, scopes: ['a'] },
      ]);
      await waitUntil(() => expect(child.stderr).toMatch(/"scopes" .*\(option_overruled\)/));
    });

    it('does not register with a misspelt option', async () => {
      const child = startDriver([
        'announce',
        buildCard('Misspelt'),
        { ...unprobedOptions, visibilty: 'restricted' },
      ]);
      await waitForOutput(child, { refused: 'unknown_field' });
      await waitUntil(() => expect(child.stderr).toMatch(/REFUSED.*visibilty/));
    });

    it('renews with one token, and registers again when its lease no longer exists', async () => {
      const gateway = await openGateway();
      startDriver(['announce', buildCard('Renewer'), shortTtlOptions], {
        ROLLCALL_URL: gateway.url,
      });
      await waitUntil(() => expect(gateway.getRequests('PUT /leases').length).toBeGreaterThan(1));
      expect(gateway.getRequests('POST /oauth2/token')).toHaveLength(1);
      expect((await rollcall.admin.delete('/agents/renewer?force=true')).status).toBe(204);
      await waitForAgent('renewer', { status: 'healthy' });
    });

    it('lets the agent boot while the registry is down, and registers once it is up', async () => {
      const gateway = await openGateway();
      await gateway.close();
      const child = startDriver(['announce', buildCard('Early'), shortTtlOptions], {
        ROLLCALL_URL: gateway.url,
      });
      await waitForOutput(child, { booted: true });
      await waitUntil(() => expect(child.stderr).toContain(`Cannot reach ${gateway.url}`));
      await gateway.open();
      await waitForAgent('early', { status: 'healthy' });
    });

    it('renews at another replica when one hangs', async () => {
      const [first, second] = [await openGateway(), await openGateway()];
      startDriver(['announce', buildCard('Mover'), shortTtlOptions], {
        ROLLCALL_URL: `${first.url}, ${second.url}/`,
      });
      await waitForAgent('mover', { status: 'healthy' });
      first.fault = () => true;
      await waitUntil(() => expect(second.getRequests('PUT /leases')).not.toEqual([]));
    });

    it('logs a rejected registration, and leaves the agent running', async () => {
      const child = startDriver([
        'announce',
        buildCard('Refused'),
        { ...unprobedOptions, weight: -1 },
      ]);
      await waitForOutput(child, { refused: 'invalid_request' });
      await waitUntil(() => expect(child.stderr).toMatch(/REFUSED.*weight/));
      expect(child.isRunning).toBe(true);
    });

    it('fetches a card, sends it unchanged, follows its changes, and expires when it is unreachable', async () => {
      const buildCardText = (version: string) =>
        JSON.stringify(buildCard('Fetched', { version }), null, 1).replace('{', '{"n": 1.10,');
      let text = buildCardText('1.0.0');
      const agent = await startMock(({ path }, response) => {
        response.end(path === '/app/.well-known/agent.json' ? text : '<html>');
      });
      startDriver(['announce', `${agent.url}/app/`, shortTtlOptions]);
      await waitForAgent('fetched', { instances: [{ leases: 1 }] });
      expect((await rollcall.admin.get('/agents/fetched/card')).text).toBe(text);
      expect((await rollcall.admin.getAgent('fetched')).instances[0].cardSource).toBeUndefined();
      expect(agent.requests.filter(({ headers }) => headers.authorization)).toEqual([]);

      text = buildCardText('2.0.0');
      await waitForAgent('fetched', { version: '2.0.0', instances: [{ leases: 1 }] });
      await agent.close();
      await waitForAgent('fetched', { status: 'offline', reason: 'lease_expired' });
    });

    it('does not treat a new signature as a card change', async () => {
      const gateway = await openGateway();
      const agent = await startMock(() =>
        buildCard('Signer', { signatures: [{ protected: 'e30', signature: `s${Date.now()}` }] }),
      );
      startDriver(['announce', agent.url, { ...shortTtlOptions, ttl: 3 }], {
        ROLLCALL_URL: gateway.url,
      });
      await waitUntil(() => expect(gateway.getRequests('PUT /leases').length).toBeGreaterThan(1));
      expect(gateway.getRequests('POST /agents')).toHaveLength(1);
    });
  });

  describe('a health check', () => {
    /** The driver's check returns `health.result`. It throws a string, and hangs on undefined. */
    async function announceWithCheck(name: string, result: unknown) {
      const health = { result };
      const { url, requests } = await startMock(() => health.result);
      const gateway = await openGateway();
      const child = startDriver(
        ['announce', buildCard(name), { ...shortTtlOptions, healthUrl: url }],
        {
          ROLLCALL_URL: gateway.url,
        },
      );
      return { health, child, gateway, checkRequests: requests };
    }

    it.each([
      ['throws', 'The model\0is down.', 'The model is down'],
      ['throws an oversized message', `\ud800${'x'.repeat(999)}`, ` ${'x'.repeat(299)}`],
      ['returns false', false, 'it returned a false value'],
    ])('that %s is reported in a renewal', async (_, result, message) => {
      const { agent } = await registerAgent('Template', 'template');
      const registry = await startMock(() => ({
        agent,
        instanceId: 'i',
        lease: { id: 'l' },
        warnings: [],
      }));
      const { url } = await startMock(() => (registry.requests.length > 0 ? result : null));
      const env = { ROLLCALL_URL: registry.url, ROLLCALL_TOKEN: 'token' };
      startDriver(['announce', buildCard('Template'), { ttl: 0.5, healthUrl: url }], env);
      await waitUntil(() =>
        expect(registry.requests.slice(1).map(({ body }) => JSON.parse(body))).toContainEqual({
          health: 'unhealthy',
          message,
        }),
      );
    });

    it('that hangs makes the instance unhealthy until it passes, and keeps the lease', async () => {
      const { health, child, gateway } = await announceWithCheck('Hung', true);
      await waitForAgent('hung', { status: 'healthy' });
      health.result = undefined;
      await waitForAgent('hung', { status: 'unhealthy', reason: 'reported_unhealthy' });
      health.result = true;
      await waitForAgent('hung', { status: 'healthy' });

      await waitUntil(() =>
        expect(child.stderr.trim().split('\n').slice(1)).toEqual([
          expect.stringContaining('failed: no result within 2 s.'),
          expect.stringContaining('passes again'),
        ]),
      );
      // A lease that expired would have been replaced by a second registration.
      expect(gateway.getRequests('POST /agents')).toHaveLength(1);
    });

    it('that fails at the start registers the agent as unhealthy', async () => {
      const { health, child } = await announceWithCheck('Cold', 'No API key');
      await waitForAgent('cold', { status: 'unhealthy', reason: 'reported_unhealthy' });
      await waitUntil(() => expect(child.stderr).toContain('No API key'));
      health.result = true;
      await waitForAgent('cold', { status: 'healthy' });
    });

    it('that is in progress does not block the release', async () => {
      const { health, child, checkRequests } = await announceWithCheck('Busy', true);
      await waitForAgent('busy', { status: 'healthy' });
      health.result = undefined;
      const checkCount = checkRequests.length;
      await waitUntil(() => expect(checkRequests.length).toBeGreaterThan(checkCount));
      await child.kill('SIGINT');
      await waitForAgent('busy', { reason: 'lease_released' });
    });
  });

  describe('find', () => {
    beforeAll(async () => {
      await registerAgent('Up', 'audit');
      await registerAgent('Unproven', 'audit', { ttl: undefined });
    });
    const findAuditCommand: [string, unknown] = ['find', { capability: 'Audit' }];

    it('returns only healthy agents, unless the filter has other statuses', async () => {
      expect(await runDriver(findAuditCommand)).toEqual(['up']);
      const multiStatusFilter = { capability: ['audit'], status: ['healthy', 'unknown'] };
      expect(await runDriver(['find', multiStatusFilter])).toEqual(['up', 'unproven']);
    });

    it('reads every page, or as many as the limit needs', async () => {
      for (let batch = 0; batch < 17; batch++) {
        await Promise.all(
          Array.from({ length: 30 }, (_, n) => registerAgent(`B ${batch} ${n}`, 'bulk')),
        );
      }
      expect(new Set(await runDriver(['find', { capability: 'bulk' }])).size).toBe(510);
      expect(await runDriver(['find', { capability: 'bulk' }, 503])).toHaveLength(503);
    });

    it('propagates the error code and field of the registry', async () => {
      expect(await runDriver(['find', { version: 'newest' }])).toEqual({
        error: 'invalid_request',
        field: 'version',
      });
    });

    it('gets a new token after a 401', async () => {
      const gateway = await openGateway();
      gateway.failOnce('GET /agents', 401, 'invalid_token');
      expect(await runDriver(findAuditCommand, { ROLLCALL_URL: gateway.url })).toEqual(['up']);
      expect(gateway.getRequests('POST /oauth2/token')).toHaveLength(2);
    });

    it('waits for Retry-After, or fails immediately if it exceeds the maximum delay', async () => {
      const gateway = await openGateway();
      gateway.failOnce('GET /agents', 429, 'rate_limited', { 'retry-after': '1' });
      const startedAt = Date.now();
      expect(await runDriver(findAuditCommand, { ROLLCALL_URL: gateway.url })).toEqual(['up']);
      expect(Date.now() - startedAt).toBeGreaterThan(1000);

      gateway.failOnce('GET /agents', 429, 'rate_limited', { 'retry-after': '3600' });
      expect(await runDriver(findAuditCommand, { ROLLCALL_URL: gateway.url })).toMatchObject({
        error: 'rate_limited',
      });
    });

    it('fails over from replicas that are down, return 503 or are not Rollcall', async () => {
      const [down, failing] = [await openGateway(), await openGateway()];
      await down.close();
      failing.failOnce('POST', 503, 'database_unavailable');
      const unrelatedServer = await startMock((_, response) => void response.end('<html>'));
      const urls = [down, failing, unrelatedServer, rollcall].map(({ url }) => url);
      expect(await runDriver(findAuditCommand, { ROLLCALL_URL: urls.join() })).toEqual(['up']);
      expect(await runDriver(findAuditCommand, { ROLLCALL_URL: down.url })).toMatchObject({
        error: 'unreachable',
      });
    });

    it('bypasses http_proxy for a local registry', async () => {
      const proxy = await startMock(() => ({}));
      expect(await runDriver(findAuditCommand, { http_proxy: proxy.url, no_proxy: '' })).toEqual([
        'up',
      ]);
      expect(proxy.requests).toEqual([]);
    });

    it('does not follow a redirect with its credentials', async () => {
      const redirectTarget = await startMock(() => ({}));
      const gateway = await openGateway();
      gateway.failOnce('POST', 307, 'moved', { location: redirectTarget.url });
      expect(await runDriver(findAuditCommand, { ROLLCALL_URL: gateway.url })).toMatchObject({
        error: 'moved',
      });
      expect(redirectTarget.requests).toEqual([]);
    });

    it("logs in with a token, as a client, or with the local server's secret", async () => {
      const directory = await mkdtemp(join(tmpdir(), 'rollcall-client-'));
      const baseEnv = { ROLLCALL_ADMIN_SECRET: '', ROLLCALL_DATA_DIR: directory };
      const { body } = await rollcall.admin.post('/clients', { id: 'c', scopes: ['agents:read'] });
      const client = { ROLLCALL_CLIENT_ID: 'c', ROLLCALL_CLIENT_SECRET: body.secret };
      expect(await runDriver(findAuditCommand, baseEnv)).toMatchObject({ error: 'token_required' });
      expect(await runDriver(findAuditCommand, { ...baseEnv, ...client })).toEqual(['up']);
      expect(
        await runDriver(findAuditCommand, { ...baseEnv, ROLLCALL_TOKEN: rollcall.admin.token }),
      ).toEqual(['up']);

      const tokenFileEnv = { ...baseEnv, ROLLCALL_TOKEN_FILE: join(directory, 'token') };
      expect(await runDriver(findAuditCommand, tokenFileEnv)).toMatchObject({
        error: 'invalid_settings',
      });
      await writeFile(tokenFileEnv.ROLLCALL_TOKEN_FILE, `${rollcall.admin.token}\n`);
      expect(await runDriver(findAuditCommand, tokenFileEnv)).toEqual(['up']);

      await writeFile(join(directory, 'admin-secret'), `${ADMIN_SECRET}\n`);
      const port = rollcall.env.ROLLCALL_HTTP_PORT;
      expect(
        await runDriver(findAuditCommand, {
          ...baseEnv,
          ROLLCALL_URL: '',
          ROLLCALL_HTTP_PORT: port,
        }),
      ).toEqual(['up']);
      // The first URL responds, so the second is never contacted. A non-local URL in the list stops
      // the client from sending the local admin secret.
      const remoteEnv = { ...baseEnv, ROLLCALL_URL: `${rollcall.url},https://registry.invalid` };
      expect(await runDriver(findAuditCommand, remoteEnv)).toMatchObject({
        error: 'token_required',
      });
      await rm(directory, { recursive: true });
    });
  });

  it('picks by priority, then in proportion to weight', async () => {
    const instances = {
      heavy: { priority: 5, weight: 3 },
      light: { priority: 5, weight: 1 },
      spare: { priority: 5, weight: 0 },
      standby: { priority: 6, weight: 100 },
      asleep: { priority: 1, probe: 'assume' },
    };
    for (const [host, options] of Object.entries(instances)) {
      await registerAgent('Pool', 'pooled', {
        endpoint: `https://${host}.example.com/`,
        ...options,
      });
    }
    const picks: string[] = await runDriver(['pick', 'pooled', 4000]);
    const getPickRatio = (host: string) =>
      picks.filter((url) => url.includes(host)).length / picks.length;
    expect(getPickRatio('heavy')).toBeCloseTo(0.75, 1);
    expect(getPickRatio('heavy') + getPickRatio('light')).toBeCloseTo(1, 6);
    expect(await runDriver(['pick', 'nothing', 1])).toEqual([null]);
  });

  it("picks by a traffic split, which does not change the agent's share", async () => {
    for (const [host, version] of Object.entries({ a: '1', b: '1', c: '1', canary: '2' })) {
      const url = `https://${host}.example.com/`;
      await rollcall.admin.register({
        card: buildCard('Split', { url, version, skills: ['shared'] }),
      });
    }
    await registerAgent('Unsplit', 'shared', { endpoint: 'https://other.example.com/', weight: 4 });
    await rollcall.admin.patch('/agents/split', { trafficSplit: { 2: 10 } });
    const picks: string[] = await runDriver(['pick', 'shared', 6000]);
    const countPicks = (host: string) => picks.filter((url) => url.includes(host)).length;
    expect(countPicks('other') / picks.length).toBeCloseTo(0.5, 1);
    expect(countPicks('canary') / (picks.length - countPicks('other'))).toBeCloseTo(0.1, 1);
  });

  describe('a search', () => {
    const filter = { q: 'translate legal contracts' };
    beforeAll(async () => {
      await registerAgent('Translator', 'translate legal contracts', {
        endpoint: 'https://best.example.com/',
        priority: 9,
      });
      for (const host of ['a', 'b'])
        await registerAgent('Archive', 'store legal contracts', {
          endpoint: `https://${host}.example.com/`,
          priority: 1,
        });
    });

    it('returns scores, matched skills and included cards', async () => {
      const [best, other] = await runDriver(['describe', { ...filter, include: 'card' }]);
      expect(best).toMatchObject({ id: 'translator', skill: filter.q, cardName: 'Translator' });
      expect(other.score).toBeGreaterThan(0);
      expect(best.score).toBeGreaterThan(other.score);
    });

    it('picks the most relevant agent, whatever the priorities and instance counts', async () => {
      const picks = await runDriver(['pick', filter, 100]);
      expect([...new Set(picks)]).toEqual(['https://best.example.com/']);
    });
  });

  describe('getting an agent', () => {
    it('returns its instances of every status', async () => {
      await registerAgent('Mixed', 'mixed');
      await registerAgent('Mixed', 'mixed', { endpoint: 'https://b.example.com/', ttl: undefined });
      expect(await runDriver(['get', 'mixed'])).toEqual({
        key: 'mixed',
        statuses: ['healthy', 'unknown'],
      });
    });

    it.each([
      ['absent', 'not_found'],
      ['../clients', 'not_found'],
      ['..', 'invalid_request'],
      ['', 'invalid_request'],
    ])('fails for the id %j with %s', async (id, error) => {
      expect(await runDriver(['get', id])).toMatchObject({ error });
    });

    it('warns if it is deprecated', async () => {
      await registerAgent('Ageing', 'ageing');
      await rollcall.admin.patch('/agents/ageing', { deprecation: {} });
      const { stderr } = await startDriver(['get', 'ageing']).result();
      expect(stderr).toBe('rollcall: Agent "ageing" is deprecated.\n');
    });
  });

  it('warns once of a deprecated agent, on one printable line', async () => {
    await registerAgent('Legacy', 'dated');
    const deprecation = {
      sunset: '2030-06-30',
      successor: 'next',
      message: 'a\n\u001b[2J\u202e%s',
    };
    await rollcall.admin.patch('/agents/legacy', { deprecation });
    const expected = `rollcall: Agent "legacy" is deprecated. Sunset: 2030-06-30. Successor: "next". Its owner's message: a  [2J %s\n`;
    expect((await startDriver(['find', { capability: 'dated' }]).result()).stderr).toBe(expected);

    const child = startDriver(['watch', 'dated']);
    await waitForOutput(child, 'snapshot legacy');
    await rollcall.admin.patch('/agents/legacy', { deprecation: {} });
    await waitForOutput(child, 'put legacy');
    await waitUntil(() => expect(child.stderr).toBe(expected));
  });

  describe('namespaces', () => {
    const prodEnv = { ROLLCALL_NAMESPACE: 'prod' };
    const registerIn = async (namespace: string, name: string) => {
      const body = { card: buildCard(name, { skills: [name] }), probe: 'none', ttl: 3600 };
      return assertSuccess(await rollcall.admin.post(`/agents?namespace=${namespace}`, body));
    };
    beforeAll(async () => {
      assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
      await registerIn('default', 'twin');
      await registerIn('prod', 'twin');
    });

    it('sends no namespace unless one is set', async () => {
      const gateway = await openGateway();
      const env = { ROLLCALL_URL: gateway.url, ROLLCALL_NAMESPACE: '' };
      expect(await runDriver(['find', { capability: 'twin' }], env)).toEqual(['twin']);
      expect(gateway.requests.map(({ url }) => url).join()).not.toContain('namespace');
    });

    it("finds in ROLLCALL_NAMESPACE, or in the filter's", async () => {
      const filter = { capability: 'twin' };
      expect(await runDriver(['find', filter], prodEnv)).toEqual(['prod/twin']);
      expect(await runDriver(['find', { ...filter, namespace: 'default' }], prodEnv)).toEqual([
        'twin',
      ]);
    });

    it("gets an agent in ROLLCALL_NAMESPACE, or in the call's", async () => {
      expect(await runDriver(['get', 'twin'], prodEnv)).toMatchObject({ key: 'prod/twin' });
      expect(await runDriver(['get', 'twin', 'default'], prodEnv)).toMatchObject({ key: 'twin' });
    });

    it('finds equal ids of different namespaces with *', async () => {
      const keys = await runDriver(['find', { capability: 'twin', namespace: '*' }]);
      expect(keys.sort()).toEqual(['prod/twin', 'twin']);
    });

    it('rejects a malformed ROLLCALL_NAMESPACE', async () => {
      expect(await runDriver(['find', {}], { ROLLCALL_NAMESPACE: 'Prod/1' })).toMatchObject({
        error: 'invalid_settings',
      });
    });

    it('reports a namespace that the credential may not read', async () => {
      const env = { ...(await createClient('confined', ['agents:read'])), ...prodEnv };
      expect(await runDriver(['find', {}], env)).toEqual({
        error: 'namespace_forbidden',
        field: 'namespace',
      });
    });

    it.each([
      ['variable', prodEnv, {}],
      ['option', { ROLLCALL_NAMESPACE: 'default' }, { namespace: 'prod' }],
    ])('registers and releases in the namespace of the %s', async (id, env, options) => {
      const gateway = await openGateway();
      const child = startDriver(
        ['announce', buildCard(id), { ...shortTtlOptions, ttl: 3, ...options }],
        {
          ...env,
          ROLLCALL_URL: gateway.url,
        },
      );
      await waitUntil(() => expect(child.stderr).toContain(`Registered prod/${id} as`));
      await waitUntil(() => expect(gateway.getRequests('PUT /leases')).not.toEqual([]));
      await child.kill('SIGTERM');
      const leaseUrls = gateway.requests.flatMap(({ url }) => url?.match(/^\/leases.*/) ?? []);
      expect(leaseUrls.join()).not.toContain('namespace');
      await waitForAgent(`${id}?namespace=prod`, { reason: 'lease_released' });
      expect((await rollcall.admin.get(`/agents/${id}`)).status).toBe(404);
    });

    it('tells equal ids apart in the events of *', async () => {
      await registerIn('default', 'mirrored');
      const child = startDriver(['watch', 'mirrored', '*']);
      await waitForOutput(child, 'snapshot mirrored');
      const { lease } = await registerIn('prod', 'mirrored');
      await waitForOutput(child, 'put prod/mirrored');
      await rollcall.admin.delete(`/leases/${lease.id}?namespace=prod`);
      await waitForOutput(child, 'remove prod/mirrored');
    });

    it('warns of a deprecated id once in each namespace', async () => {
      for (const namespace of ['default', 'prod']) {
        await registerIn(namespace, 'retired');
        await rollcall.admin.patch(`/agents/retired?namespace=${namespace}`, { deprecation: {} });
      }
      const filter = { capability: 'retired', namespace: '*' };
      const { stderr } = await startDriver(['find', filter]).result();
      expect(stderr.trim().split('\n').sort()).toEqual([
        'rollcall: Agent "prod/retired" is deprecated.',
        'rollcall: Agent "retired" is deprecated.',
      ]);
    });
  });

  describe('watch', () => {
    it('emits a snapshot and then changes, and misses none while disconnected', async () => {
      const { lease } = await registerAgent('First', 'watched');
      const gateway = await openGateway();
      const child = startDriver(['watch', 'watched'], { ROLLCALL_URL: gateway.url });
      await waitForOutput(child, 'snapshot first');
      await registerAgent('Other', 'unwatched');
      await registerAgent('Second', 'watched');
      await waitForOutput(child, 'put second');

      await gateway.close();
      await rollcall.admin.delete(`/leases/${lease.id}`);
      await gateway.open();
      await waitForOutput(child, 'remove first');
      expect([...new Set(parseJsonLines(child))]).toEqual([
        'snapshot first',
        'put second',
        'disconnected',
        'reconnected',
        'remove first',
      ]);
      expect(parseJsonLines(child).filter((line) => line.startsWith('snapshot'))).toHaveLength(1);
    });

    it('merges the parts of a snapshot, and discards those from before a reset', async () => {
      const { agent } = await registerAgent('Part', 'parts');
      const buildSnapshotEvent = (id: string, more: boolean) =>
        `event: snapshot\ndata: ${JSON.stringify({ agents: [{ ...agent, id }], more })}\n\n`;
      const gateway = await openGateway();
      gateway.fault = ({ method }, response) => {
        if (method !== 'GET') return false;
        response.writeHead(200, { 'content-type': 'text/event-stream' });
        const reset = 'event: reset\ndata: {"reason":"reloaded"}\n\n';
        response.write(
          buildSnapshotEvent('lost', true) +
            reset +
            buildSnapshotEvent('a', true) +
            buildSnapshotEvent('b', false),
        );
        return true;
      };
      const child = startDriver(['watch', 'parts'], { ROLLCALL_URL: gateway.url });
      await waitUntil(() => expect(parseJsonLines(child)).toEqual(['snapshot a b']));
    });

    it('throws when its client loses the read scope', async () => {
      const child = startDriver(
        ['watch', 'revoked'],
        await createClient('demoted', ['agents:read']),
      );
      await waitForOutput(child, 'snapshot');
      await rollcall.admin.patch('/clients/demoted', { scopes: ['other'] });
      await waitForOutput(child, { error: 'insufficient_scope', field: null });
    });

    it('resumes with a new token after one 403', async () => {
      const gateway = await openGateway();
      const child = startDriver(['watch', 'resumed'], { ROLLCALL_URL: gateway.url });
      await waitForOutput(child, 'snapshot');
      gateway.failOnce('GET /events', 403, 'insufficient_scope');
      await gateway.close();
      await gateway.open();
      await registerAgent('Resumed', 'resumed');
      await waitForOutput(child, 'put resumed');
    });

    it('throws when its token is rejected', async () => {
      expect(await runDriver(['watch', 'x'], { ROLLCALL_TOKEN: 'forged' })).toMatchObject({
        error: 'invalid_token',
      });
    });
  });
}
