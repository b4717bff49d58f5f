import type { Server, Socket } from 'node:net';
import type { Instance } from '../../clients/typescript/src/index.js';
import { assertSuccess } from './api.js';
import { buildCard } from './cards.js';
import { createCertificateAuthority, LOOPBACK_NAMES, type KeyPair } from './certificates.js';
import { buildMessageResponse, useDriverSession } from './driver-session.js';
import { useMocks, useRollcall, type MockHandler } from './fixtures.js';
import { useGateways } from './gateway.js';
import { findFreePort } from './ports.js';
import { useStallingAgents } from './stalling-agent.js';
import { useTemporaryDirectory } from './temporary-directory.js';
import { useTlsMocks } from './tls.js';
import { waitUntil } from './wait.js';

/**
 * Defines the conformance tests of a client's view and pool. `program` runs the script `driver`.
 * `hasHttp2` is whether the client can call a host that accepts only HTTP/2.
 */
export function defineCallScenarios(program: string, driver: string, { hasHttp2 = false } = {}) {
  const rollcall = useRollcall();
  const openGateway = useGateways(rollcall);
  const startMock = useMocks();
  const startStallingAgent = useStallingAgents();
  const startTlsMock = useTlsMocks();
  const { write } = useTemporaryDirectory();
  let keyPair: KeyPair;
  const execute = useDriverSession([program, driver, 'session'], async () => {
    const authority = await createCertificateAuthority('Agents');
    keyPair = await authority.issue('CN=agent', LOOPBACK_NAMES);
    const caPath = write('ca.pem', authority.ca);
    return { NODE_EXTRA_CA_CERTS: caPath, SSL_CERT_FILE: caPath };
  });

  const openView = (capability: string, url = rollcall.url, options = {}) =>
    execute('open', url, { capability }, options);
  const registerInstance = (skill: string, endpoint: string, options = {}) =>
    rollcall.admin.register({ card: buildCard(skill, { skills: [skill] }), endpoint, ...options });
  const waitForView = (keys: string[], isStale = false) =>
    waitUntil(async () => expect(await execute('read')).toEqual({ keys, isStale }));
  const getUnreachableUrl = async () => `http://127.0.0.1:${await findFreePort()}/`;
  const listMethods = ({ requests }: { requests: { body: string }[] }) =>
    requests.map(({ body }) => JSON.parse(body).method);

  /** Registers an instance that runs `handler`, and a working one of lower preference. */
  async function startWithStandby(skill: string, handler: MockHandler, options = {}) {
    const [primary, standby] = [await startMock(handler), await startMock(buildMessageResponse)];
    await registerInstance(skill, primary.url, { priority: 1 });
    await registerInstance(skill, standby.url, { priority: 2 });
    await openView(skill, rollcall.url, options);
    return { primary, standby };
  }

  describe('a view', () => {
    it('follows instances as they are added, changed and removed', async () => {
      const [a, b] = ['https://a.example.com/', 'https://b.example.com/'];
      const waitForInstances = (expected: string[]) =>
        waitUntil(async () => expect(await execute('list_instances')).toEqual(expected));
      const first = await registerInstance('followed', a, { priority: 2 });
      await openView('followed');
      await waitForInstances([a, `${a} 1`]);
      const second = await registerInstance('followed', b, { priority: 1 });
      await waitForInstances([b, `${b} 1`, `${a} 1`]);
      const change = { priority: 0, weight: 7 };
      await rollcall.admin.patch(`/agents/followed/instances/${first.instanceId}`, change);
      await waitForInstances([a, `${a} 7`, `${b} 1`]);
      await rollcall.admin.delete(`/leases/${first.lease.id}`);
      await waitForInstances([b, `${b} 1`]);
      await rollcall.admin.delete(`/leases/${second.lease.id}`);
      await waitForInstances([]);
    });

    it("applies a traffic split's new weights from instance events", async () => {
      const registerVersion = (host: string, version: string) => {
        const url = `https://${host}.example.com/`;
        return rollcall.admin.register({
          card: buildCard('Split', { skills: ['split'], url, version }),
        });
      };
      await registerVersion('a', '1');
      await registerVersion('canary', '2');
      await rollcall.admin.patch('/agents/split', { trafficSplit: { 2: 10 } });
      const gateway = await openGateway();
      await openView('split', gateway.url);
      await execute('read');
      await registerVersion('b', '1');
      const [{ url, instances }] = (await rollcall.admin.get('/agents?capability=split')).body
        .agents;
      const expected = instances.map((item: Instance) => `${item.url} ${item.weight}`);
      await waitUntil(async () =>
        expect(await execute('list_instances')).toEqual([url, ...expected]),
      );
      expect(gateway.getRequests('GET /events')[0]?.url).toContain('granularity=instance');
    });

    it('requests whole entries from a replica that rejects instance events', async () => {
      const gateway = await openGateway();
      gateway.fault = ({ url }, response) =>
        !!url?.includes('granularity') &&
        !!response.writeHead(400).end('{"code": "unknown_parameter", "field": "granularity"}');
      await openView('rolling', gateway.url);
      expect(await execute('read')).toEqual({ keys: [], isStale: false });
    });

    it('keeps its last result during an outage, and then resynchronises', async () => {
      const { lease } = await registerInstance('viewed', 'https://a.example.com/');
      const gateway = await openGateway();
      await openView('viewed', gateway.url);
      expect(await execute('read')).toEqual({ keys: ['viewed'], isStale: false });
      await gateway.close();
      await rollcall.admin.delete(`/leases/${lease.id}`);
      await waitForView(['viewed'], true);
      await gateway.open();
      await waitForView([]);
    });

    it('throws instead of returning [] before the first snapshot', async () => {
      const gateway = await openGateway();
      await gateway.close();
      await openView('unknown', gateway.url);
      await expect(execute('read')).rejects.toMatchObject({ code: 'unreachable' });
      await gateway.open();
      await waitForView([]);
    });

    it.each([
      [401, 'application/problem+json', '{"code": "invalid_token"}'],
      [403, 'application/problem+json', '{"code": "insufficient_scope"}'],
      [403, 'text/html', '<html>'],
    ])('throws during %i (%s), as does its pool, and then recovers', async (status, type, body) => {
      const capability = `denied-${status}-${type.length}`;
      const agent = await startMock(buildMessageResponse);
      const { lease } = await registerInstance(capability, agent.url);
      const gateway = await openGateway();
      await openView(capability, gateway.url);
      await waitForView([capability]);

      gateway.fault = (_, response) =>
        !!response.writeHead(status, { 'content-type': type }).end(body);
      await gateway.close();
      await gateway.open();
      await rollcall.admin.delete(`/leases/${lease.id}`);
      await waitUntil(() => expect(execute('read')).rejects.toMatchObject({ status }));
      await expect(execute('send')).rejects.toMatchObject({ status });

      gateway.fault = undefined;
      await waitForView([]);
    });

    it('keeps an agent when the same id leaves another namespace', async () => {
      assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
      const body = { card: buildCard('twin', { skills: ['twin'] }), probe: 'none', ttl: 3600 };
      await rollcall.admin.register(body);
      const { lease } = assertSuccess(await rollcall.admin.post('/agents?namespace=prod', body));
      await execute('open', rollcall.url, { capability: 'twin', namespace: '*' });
      await waitForView(['prod/twin', 'twin']);
      await rollcall.admin.delete(`/leases/${lease.id}`);
      await waitForView(['twin']);
    });

    it('throws after it is closed', async () => {
      await openView('closed');
      await execute('read');
      await execute('close');
      await expect(execute('read')).rejects.toMatchObject({ code: 'closed' });
    });
  });

  describe('a pool', () => {
    it("calls the instance's URL rather than the card's, with its tenant and no token", async () => {
      const agent = await startMock(buildMessageResponse);
      const balancer = await startMock(buildMessageResponse);
      const supportedInterfaces = [
        { url: balancer.url, protocolBinding: 'JSONRPC', protocolVersion: '1.0', tenant: 'acme' },
      ];
      await registerInstance('direct', agent.url, {
        card: buildCard('Direct', { skills: ['direct'], supportedInterfaces }),
      });
      await openView('direct');
      await execute('send');
      expect(balancer.requests).toEqual([]);
      expect(agent.requests.map(({ body }) => JSON.parse(body).params.tenant)).toEqual(['acme']);
      expect(agent.requests[0]?.headers).not.toHaveProperty('authorization');
    });

    it("sends the caller's credentials", async () => {
      const options = { authorization: 'Bearer for-agents' };
      const { primary } = await startWithStandby('secured', buildMessageResponse, options);
      await execute('send');
      expect(primary.requests[0]?.headers).toMatchObject(options);
    });

    it.each(['0.3.0', '0.2.5'])('uses the methods of 0.3 for protocol %s', async (version) => {
      const agent = await startMock(buildMessageResponse);
      const id = `old-${version.replaceAll('.', '')}`;
      const card = { name: id, url: agent.url, protocolVersion: version, skills: [{ id }] };
      await rollcall.admin.register({ card });
      await openView(id);
      await execute('send');
      expect(listMethods(agent)).toEqual(['message/send']);
    });

    it('calls an HTTP+JSON instance, and skips a gRPC one', async () => {
      const agent = await startMock(buildMessageResponse);
      for (const [priority, url, protocolBinding] of [
        [1, `127.0.0.1:${await findFreePort()}`, 'GRPC'],
        [2, agent.url, 'HTTP+JSON'],
      ]) {
        const supportedInterfaces = [{ url, protocolBinding, protocolVersion: '1.0' }];
        const card = buildCard('Rest', { skills: ['rest'], supportedInterfaces });
        await rollcall.admin.register({ card, priority });
      }
      await openView('rest');
      await execute('send');
      expect(agent.requests.map(({ path }) => path)).toEqual(['/message:send']);
    });

    it("uses the instance's own card during a rollout", async () => {
      const agent = await startMock(buildMessageResponse);
      const buildVersion = (version: string, url: string, streaming: boolean) =>
        buildCard('Rollout', { skills: ['rollout'], version, url, capabilities: { streaming } });
      const streamingCard = buildVersion('2', await getUnreachableUrl(), true);
      await rollcall.admin.register({ card: buildVersion('1', agent.url, false), priority: 2 });
      await rollcall.admin.register({ card: streamingCard, priority: 1 });
      await openView('rollout');
      await execute('send');
      expect(listMethods(agent)).toEqual(['SendMessage']);
    });

    it('calls the best match of a search, and streams if its included card allows it', async () => {
      const agent = await startMock((request, response) => {
        response.setHeader('content-type', 'text/event-stream');
        response.end(`data: ${JSON.stringify(buildMessageResponse(request))}\n\n`);
      });
      const other = await startMock(buildMessageResponse);
      const members = { skills: ['forecast rainfall'], capabilities: { streaming: true } };
      await rollcall.admin.register({ card: buildCard('Weather', { url: agent.url, ...members }) });
      await registerInstance('forecast sales', other.url, { priority: 0 });
      await execute('open', rollcall.url, { q: 'forecast rainfall', include: 'card' });
      await execute('send');
      expect([listMethods(agent), other.requests]).toEqual([['SendStreamingMessage'], []]);
    });

    it('fails over when an instance stops between two calls', async () => {
      const { primary, standby } = await startWithStandby('failover', buildMessageResponse);
      expect(await execute('send')).toBe(`${primary.url}/`);
      await primary.close();
      expect(await execute('send')).toBe(`${standby.url}/`);
    });

    it('opens the circuit breaker after three failures', async () => {
      await registerInstance('broken', await getUnreachableUrl());
      await openView('broken');
      for (let call = 0; call < 3; call++)
        await expect(execute('send')).rejects.toThrow('No instance could be reached');
      await expect(execute('send')).rejects.toThrow('circuit breaker is open for all 1');
    });

    it('avoids an instance that responds with 5xx, until its trial request succeeds', async () => {
      let failureCount = 0;
      const { primary } = await startWithStandby(
        'recovering',
        (request, response) =>
          ++failureCount > 3 ? buildMessageResponse(request) : void response.writeHead(500).end(),
        { resetSeconds: 0.2 },
      );
      for (let call = 0; call < 3; call++)
        await expect(execute('send')).rejects.toMatchObject({ code: 'sdk_error' });
      await waitUntil(async () => expect(await execute('send')).toBe(`${primary.url}/`));
    });

    it('tries at most five instances', async () => {
      for (let count = 0; count < 6; count++)
        await registerInstance('many', `${await getUnreachableUrl()}instance-${count}`);
      await openView('many');
      const { message } = await execute('send').catch((error: Error) => error);
      expect(new Set(message.match(/instance-\d/g)).size).toBe(5);
    });

    it('still calls agents while the registry is down', async () => {
      const [agent, gateway] = [await startMock(buildMessageResponse), await openGateway()];
      await registerInstance('lasting', agent.url);
      await openView('lasting', gateway.url);
      await execute('read');
      await gateway.close();
      expect(await execute('send')).toBe(`${agent.url}/`);
    });

    it('throws no_instance when no agent matches', async () => {
      await openView('nobody');
      await expect(execute('send')).rejects.toMatchObject({ code: 'no_instance' });
    });

    it.each([
      ['HTTP/2 and HTTP/1.1', true],
      ...(hasHttp2 ? [['only HTTP/2', false] as const] : []),
    ])('reconnects at once to a host with %s after a silent drop', async (_, allowHTTP1) => {
      const agent = await startStallingAgent({ ...keyPair, allowHTTP1 });
      await registerInstance(`dropped-${allowHTTP1}`, agent.url);
      await openView(`dropped-${allowHTTP1}`);
      await execute('send');
      agent.stallConnections();
      // It times out if it reuses the stalled connection.
      await execute('send', 0.3).catch(() => undefined);
      expect(await execute('send', 10)).toBe(agent.url);
    });
  });

  it('announces a card that it fetches over TLS', async () => {
    const { url } = await startTlsMock(keyPair, (_, response) =>
      response.end(JSON.stringify(buildCard('Encrypted'))),
    );
    expect(await execute('announce', rollcall.url, url)).toBe('encrypted');
  });

  describe('a pool does not retry', () => {
    it.each<[string, MockHandler]>([
      ['reset', (_, response) => void response.destroy()],
      ['503', (_, response) => void response.writeHead(503).end()],
      [
        'redirect',
        async (_, response) =>
          void response.writeHead(303, { location: await getUnreachableUrl() }).end(),
      ],
    ])('a delivered request that ends in a %s', async (name, handler) => {
      // With credentials, both drivers use an HTTP client that follows redirects.
      const options = { authorization: 'Bearer for-agents' };
      const { primary, standby } = await startWithStandby(`once-${name}`, handler, options);
      await expect(execute('send')).rejects.toMatchObject({ code: 'sdk_error' });
      expect([primary.requests.length, standby.requests.length]).toEqual([1, 0]);
    });

    it('a request that timed out', async () => {
      const { standby } = await startWithStandby('once-timeout', () => undefined);
      await expect(execute('send', 0.5)).rejects.toMatchObject({ code: 'sdk_error' });
      expect(standby.requests).toEqual([]);
    });

    it('a function whose earlier request was delivered', async () => {
      const { primary, standby } = await startWithStandby('once-earlier', (request, response) => {
        (response.socket as Socket & { server: Server }).server.close();
        response.setHeader('connection', 'close');
        return buildMessageResponse(request);
      });
      await expect(execute('send_twice')).rejects.toMatchObject({ code: 'sdk_error' });
      expect([primary.requests.length, standby.requests.length]).toEqual([1, 0]);
    });
  });
}
