import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { assertSuccess, type Api } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { DnsClient } from '../support/dns-client.js';
import {
  getKubernetesSource,
  listInstanceHosts,
  waitForAgent,
  waitForInstances,
  waitForServiceError,
} from '../support/kubernetes/assertions.js';
import { MockNode } from '../support/kubernetes/mock-node.js';
import { MockPods, OTHER_POD_PORT, POD_PORT } from '../support/kubernetes/mock-pods.js';
import { DISCOVERY_ENV, SELECTOR, TestCluster } from '../support/kubernetes/test-cluster.js';
import { Rollcall } from '../support/rollcall.js';
import { createTestKey } from '../support/signing.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

const { directory } = useTemporaryDirectory();
const [cluster, pods, rollcall] = [new TestCluster(), new MockPods(), new Rollcall()];
const node = new MockNode(cluster, 'rollout');
let admin: Api;

const addPod = (name: string, cardOverrides = {}) =>
  pods.addPod(buildCard(name, { url: 'https://agents.example.com/a2a', ...cardOverrides }));

beforeAll(async () => {
  await pods.start();
  await cluster.start();
  mkdirSync(SERVICE_ACCOUNT_DIRECTORY, { recursive: true });
  writeFileSync(join(SERVICE_ACCOUNT_DIRECTORY, 'token'), await cluster.createRollcallAccount());
  writeFileSync(join(SERVICE_ACCOUNT_DIRECTORY, 'ca.crt'), cluster.ca);
  await cluster.grantDiscoveryRole();
  for (const namespace of ['retail', 'search']) await cluster.createNamespace(namespace);
  await node.start(join(directory, 'kubeconfig'));
  await rollcall.start({
    ...DISCOVERY_ENV,
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: new URL(cluster.url).port,
    ROLLCALL_CARD_REFRESH_INTERVAL: '1',
  });
  ({ admin } = rollcall);
}, 180_000);
afterAll(async () => {
  await Promise.all([node.stop(), cluster.stop(), rollcall.stop()]);
  pods.stop();
});

describe('a labelled Service', () => {
  test('is an agent of its namespace, whose ready pods are probed and in DNS', async () => {
    const [ready, starting] = [addPod('Till', { skills: ['checkout'] }), addPod('Till')];
    await cluster.createService('retail/unlabelled', [addPod('Other')], { labels: {} });
    await cluster.createService('retail/till', [
      ready,
      { ...starting, conditions: { ready: false } },
    ]);
    await waitForAgent(admin, 'till', {
      owner: 'k8s/retail',
      visibility: 'internal',
      instances: [
        {
          url: `http://${ready.address}:${POD_PORT}/a2a`,
          status: 'healthy',
          reason: 'a2a_reply',
          labels: { 'rollcall/service': 'retail/till' },
        },
      ],
    });
    expect(await new DnsClient(rollcall.dnsPort).querySrv('checkout')).toHaveLength(1);
    expect(await admin.listAgentIds()).toEqual(['till']);
    await waitUntil(async () =>
      expect(await getKubernetesSource(admin)).toMatchObject({
        name: 'kubernetes',
        url: cluster.url,
        selector: SELECTOR,
        state: { agents: 1, skipped: [] },
      }),
    );
  });

  test('follows its annotations', async () => {
    const pod = pods.addPod(buildCard('Ledger'), { cardPath: '/cards/ledger.json' });
    const annotations = {
      'rollcall/id': 'accounts',
      'rollcall/port': 'http',
      'rollcall/card-path': pod.cardPath,
      'rollcall/visibility': 'public',
      'rollcall/capabilities': 'invoices, tax',
    };
    const ports = [
      { name: 'a2a', port: 81 },
      { name: 'http', port: 80 },
    ];
    await cluster.createService('retail/ledger', [pod], { annotations, spec: { ports } });
    await waitForAgent(admin, 'accounts', {
      visibility: 'public',
      capabilities: ['invoices', 'tax'],
    });

    await cluster.patchServiceMetadata('retail/ledger', {
      annotations: { 'rollcall/visibility': 'restricted', 'rollcall/capabilities': null },
    });
    await waitForAgent(admin, 'accounts', { visibility: 'restricted', capabilities: [] });
  });

  test('keeps its ready pods while an annotation is invalid', async () => {
    const [first, second] = [addPod('Typo'), addPod('Typo')];
    await cluster.createService('retail/typo', [first, second]);
    await waitForInstances(admin, 'typo', [first, second]);
    await cluster.patchServiceMetadata('retail/typo', { annotations: { 'rollcall/port': 'htp' } });
    await waitForServiceError(admin, 'retail/typo', 'no TCP port "htp"');
    await cluster.setEndpoints('retail/typo', [second]);
    await waitForInstances(admin, 'typo', [second]);
  });

  test('has one instance for a dual-stack pod, and supports IPv6 alone', async () => {
    const pod = addPod('Dual');
    const [sibling, ipv6Pod] = ['fd00:244::1', 'fd00:244::2'].map((address) =>
      pods.addPod(pod.card, { address }),
    );
    await cluster.createSlice('retail/dual', [sibling], 'IPv6');
    await cluster.createSlice('retail/dual', [pod]);
    await cluster.createService('retail/dual');
    await cluster.createService('retail/ipv6');
    await cluster.createSlice('retail/ipv6', [ipv6Pod], 'IPv6');
    await waitForAgent(admin, 'ipv6', { url: 'http://[fd00:244::2]:8080/a2a', status: 'healthy' });
    await waitForInstances(admin, 'dual', [pod]);
  });

  test.each([
    ['loses its label', (key: string) => cluster.patchServiceMetadata(key, { labels: null })],
    ['is deleted', (key: string) => cluster.deleteService(key)],
    ['is scaled to zero', (key: string) => cluster.setEndpoints(key, [])],
  ])('goes offline when it %s', async (description, change) => {
    const id = description.replaceAll(' ', '-');
    const pod = addPod(id);
    await cluster.createService(`retail/${id}`, [pod]);
    await waitForInstances(admin, id, [pod]);
    await change(`retail/${id}`);
    await waitForAgent(admin, id, { status: 'offline', owner: 'k8s/retail' });
  });

  test('shares an id with another Service and a registration of its team', async () => {
    const [stable, canary] = [addPod('Cart'), addPod('Cart', { version: '2.0.0' })];
    await cluster.createService('retail/cart', [stable]);
    await cluster.createService('retail/canary', [canary], {
      annotations: { 'rollcall/id': 'cart' },
    });
    await waitForInstances(admin, 'cart', [stable, canary]);
    const team = await rollcall.createClient('retail', undefined, 'k8s/retail');
    await team.register({ card: buildCard('Cart'), id: 'cart' });
    await cluster.deleteService('retail/canary');
    await waitForInstances(admin, 'cart', [stable, { address: 'agent.example.com' }]);
  });
});

describe('a pod', () => {
  test('that serves no card yet is reported, and registered once it does', async () => {
    const [pod, sibling] = [pods.addPod(undefined), addPod('Late')];
    await cluster.createService('retail/late', [pod, sibling]);
    await waitForServiceError(admin, 'retail/late', 'agent-card.json: HTTP 503');
    await waitForInstances(admin, 'late', [sibling]);
    pod.card = sibling.card;
    await waitForInstances(admin, 'late', [pod, sibling]);
    await waitForServiceError(admin, 'retail/late');
  });

  test("that terminates leaves while another pod's card request hangs", async () => {
    const [pod, hanging] = [addPod('Slow'), pods.addPod(undefined, { isHanging: true })];
    await cluster.createService('retail/slow', [pod, hanging]);
    await waitForInstances(admin, 'slow', [pod]);
    const conditions = { ready: false, serving: true, terminating: true };
    await cluster.setEndpoints('retail/slow', [{ ...pod, conditions }, hanging]);
    await waitForInstances(admin, 'slow', []);
    await cluster.deleteService('retail/slow');
  });

  test('has its card refreshed, and stays at its own address', async () => {
    const pod = addPod('Refreshed');
    await cluster.createService('retail/refreshed', [pod]);
    await waitForInstances(admin, 'refreshed', [pod]);
    pod.card = { ...pod.card, version: '1.1.0' };
    const url = `http://${pod.address}:${POD_PORT}/a2a`;
    await waitForAgent(admin, 'refreshed', { instances: [{ version: '1.1.0', url }] });
  });

  test('outside the egress rule gets no request', async () => {
    const pod = pods.addPod(buildCard('Outside'), { address: '10.245.0.1' });
    await cluster.createService('retail/outside', [pod]);
    await waitForServiceError(admin, 'retail/outside', 'ROLLCALL_EGRESS_ALLOW');
    expect([pod.requestCount, (await admin.get('/agents/outside')).status]).toEqual([0, 404]);
  });

  test('that an admission rule rejects does not block the others', async () => {
    const rule = {
      name: 'pay',
      type: 'reserve-capability',
      capability: 'pay',
      owners: ['finance'],
    };
    assertSuccess(await admin.post('/rules', rule));
    const [admitted, rejected] = [addPod('Ruled'), addPod('Ruled', { skills: ['pay'] })];
    await cluster.createService('retail/ruled', [rejected, admitted]);
    await waitForServiceError(admin, 'retail/ruled', '"pay"');
    await waitForInstances(admin, 'ruled', [admitted]);
  });
});

describe('a signed card', () => {
  let signedCard: object;
  beforeAll(async () => {
    const key = await createTestKey();
    const signer = { name: 'retail', domains: ['retail.svc.cluster.local'], jwks: key.jwks };
    assertSuccess(await admin.post('/signers', signer));
    const url = `http://gateway.retail.svc.cluster.local:${POD_PORT}/a2a`;
    signedCard = await key.sign(buildCard('Gateway', { url }));
  });

  test("is verified at the Service's name, with rollcall/endpoint: service", async () => {
    pods.addPod(signedCard, { address: '10.244.255.1' });
    await cluster.createService('retail/gateway', [addPod('A'), addPod('B')], {
      annotations: { 'rollcall/endpoint': 'service' },
      spec: { ports: [{ name: 'http', port: POD_PORT }] },
    });
    const url = `http://gateway.retail.svc.cluster.local:${POD_PORT}/a2a`;
    await waitForAgent(admin, 'gateway', {
      instances: [{ url, trust: 'verified', status: 'healthy' }],
    });
  });

  test("is partial at a pod's address, and rejected if it was changed", async () => {
    const changed = pods.addPod({ ...signedCard, description: 'Changed.' });
    await cluster.createService('retail/signed', [pods.addPod(signedCard), changed]);
    await waitForServiceError(admin, 'retail/signed', 'fails under it');
    await waitForAgent(admin, 'signed', { instances: [{ trust: 'partial' }] });
  });
});

describe('another team', () => {
  test("cannot claim a Service's agent, even while it is offline", async () => {
    const pod = addPod('Stock');
    await cluster.createService('retail/stock', [pod]);
    await waitForInstances(admin, 'stock', [pod]);
    await cluster.deleteService('retail/stock');
    await waitForInstances(admin, 'stock', []);
    const annotations = { 'rollcall/id': 'stock', 'rollcall/visibility': 'public' };
    await cluster.createService('search/claim', [addPod('Stock')], { annotations });
    await waitForServiceError(admin, 'search/claim', 'belongs to the owner "k8s/retail"');
    await waitForAgent(admin, 'stock', {
      owner: 'k8s/retail',
      visibility: 'internal',
      instances: [],
    });
  });

  test('cannot claim a registered agent', async () => {
    await (await rollcall.createClient('finance')).register({ card: buildCard('Payroll') });
    await cluster.createService('search/payroll', [addPod('Payroll')]);
    await waitForServiceError(admin, 'search/payroll', 'belongs to the owner "finance"');
    expect(await listInstanceHosts(admin, 'payroll')).toEqual(['agent.example.com']);
  });

  test('cannot replace a discovered agent by registering', async () => {
    const pod = addPod('Prices');
    await cluster.createService('retail/prices', [pod]);
    await waitForInstances(admin, 'prices', [pod]);
    const other = await rollcall.createClient('other');
    const { body } = await other.post('/agents', { card: buildCard('Prices'), probe: 'none' });
    expect(body.code).toBe('not_owner');
  });
});

describe('the Rollcall namespace', () => {
  beforeAll(async () => assertSuccess(await admin.post('/namespaces', { name: 'prod' })));

  test("is not chosen by a Service's label or annotation", async () => {
    const [pod, choice] = [addPod('Chooser'), { 'rollcall/namespace': 'prod' }];
    const labels = { 'rollcall/discover': 'true', ...choice };
    await cluster.createService('search/chooser', [pod], { labels, annotations: choice });
    await waitForInstances(admin, 'chooser', [pod]);
    expect((await admin.get('/agents/chooser?namespace=prod')).status).toBe(404);
  });

  test("follows the Namespace's label, and must exist", async () => {
    const pod = addPod('Mover');
    await cluster.createNamespace('moving', { 'rollcall/namespace': 'prod' });
    await cluster.createService('moving/mover', [pod]);
    await waitForInstances(admin, 'mover?namespace=prod', [pod]);

    const metadata = { labels: { 'rollcall/namespace': 'staging' } };
    await cluster.sendRequest('/api/v1/namespaces/moving', { metadata }, 'PATCH');
    await waitForServiceError(admin, 'moving/mover', 'There is no namespace "staging"');
    await waitForInstances(admin, 'mover?namespace=prod', []);
    assertSuccess(await admin.post('/namespaces', { name: 'staging' }));
    await waitForInstances(admin, 'mover?namespace=staging', [pod]);
    expect((await admin.get('/agents/mover')).status).toBe(404);
  });
});

test('a rolling update lists each ready pod with its own card and named port', async () => {
  const path = '/apis/apps/v1/namespaces/rollout/deployments';
  const portByVersion = { '1.0.0': POD_PORT, '2.0.0': OTHER_POD_PORT };
  const buildTemplate = (version: keyof typeof portByVersion) =>
    node.buildPodTemplate('review', version, portByVersion[version]);
  const startedNames = new Set<string>();
  const startNextPod = async (): Promise<void> => {
    const { metadata } = await waitUntil(async () => {
      const pod = (await node.listPods()).find((item) => !startedNames.has(item.metadata.name));
      expect(pod).toBeDefined();
      return pod;
    });
    startedNames.add(metadata.name);
    const { address } = addPod('Review', { version: metadata.labels.version });
    await node.setPodStatus(metadata.name, address, true);
  };
  const waitForVersions = (...versions: (keyof typeof portByVersion)[]) =>
    waitUntil(async () => {
      const { instances } = (await admin.get('/agents/review')).body;
      const descriptions = instances.map(
        ({ version, url, status }: { version: string; url: string; status: string }) =>
          `${version} ${new URL(url).port} ${status}`,
      );
      const expected = versions.map((version) => `${version} ${portByVersion[version]} healthy`);
      expect(descriptions.sort()).toEqual(expected);
    });

  const selector = { app: 'review' };
  await cluster.createService('rollout/review', undefined, {
    spec: { selector, ports: [{ port: 80, targetPort: 'agent' }] },
  });
  await cluster.sendRequest(path, {
    metadata: { name: 'review' },
    spec: {
      replicas: 2,
      selector: { matchLabels: selector },
      strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
      template: buildTemplate('1.0.0'),
    },
  });
  await startNextPod();
  await startNextPod();
  await waitForVersions('1.0.0', '1.0.0');

  await cluster.sendRequest(
    `${path}/review`,
    { spec: { template: buildTemplate('2.0.0') } },
    'PATCH',
  );
  await startNextPod();
  await waitForVersions('1.0.0', '2.0.0');
  await startNextPod();
  await waitForVersions('2.0.0', '2.0.0');
  // The old pods are terminating, and still answer probes.
  expect((await node.listPods()).filter(({ metadata }) => metadata.deletionTimestamp)).toHaveLength(
    2,
  );
});

test.each([
  ['PATCH', '/sources/kubernetes', { interval: 5 }],
  ['DELETE', '/sources/kubernetes', undefined],
  ['POST', '/sources/kubernetes/sync', undefined],
])('%s %s is rejected while discovery is on', async (method, path, body) => {
  const { status, body: problem } = await admin.request(method, path, body);
  expect([status, problem.detail]).toEqual([400, expect.stringContaining('KUBERNETES_SELECTOR')]);
});
