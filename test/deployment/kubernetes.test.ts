import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { Settings } from '../../src/platform/config/settings.js';
import { buildCard } from '../support/cards.js';
import { Api } from '../support/api.js';
import { useChildProcesses } from '../support/children.js';
import { Daemon } from '../support/daemon.js';
import { DnsClient } from '../support/dns-client.js';
import { waitUntil } from '../support/wait.js';
import {
  applyResources,
  findResource,
  getPod,
  renderChart,
  runKustomize,
  type Resource,
} from '../support/kubernetes/manifests.js';
import { TestCluster } from '../support/kubernetes/test-cluster.js';
import { findFreePort } from '../support/ports.js';
import { Child, spawnCli } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { isEgressAllowed, ContainerPortMap } from '../support/container-port-map.js';

const temporaryDirectory = useTemporaryDirectory();
const trackChild = useChildProcesses();
const cluster = new TestCluster();
const kubeconfig = join(temporaryDirectory.directory, 'kubeconfig');
const builds = { plain: [] as Resource[], overlay: [] as Resource[] };

beforeAll(async () => {
  const [, overlay = ''] =
    /```yaml\n(resources:.*?)```/s.exec(readFileSync('docs/deployment.md', 'utf8')) ?? [];
  cpSync('k8s', join(temporaryDirectory.directory, 'k8s'), { recursive: true });
  mkdirSync(join(temporaryDirectory.directory, 'overlay'));
  builds.overlay = await runKustomize(
    dirname(temporaryDirectory.write('overlay/kustomization.yaml', overlay)),
  );
  builds.plain = await runKustomize('k8s');
  await cluster.start();
  cluster.writeKubeconfig(kubeconfig, cluster.adminToken);
  await applyResources(
    kubeconfig,
    builds.plain.filter(({ kind }) => /Namespace|ServiceAccount/.test(kind)),
  );
}, 120_000);
afterAll(() => cluster.stop());

describe.each(['plain', 'overlay'] as const)('the %s build', (name) => {
  test('is accepted by the API server, with restricted pod security', async () => {
    expect(await applyResources(kubeconfig, builds[name], '--dry-run=server')).toContain(
      'deployment.apps/rollcall',
    );
  });

  test('refers only to valid settings and mounted files', () => {
    const { env, container, pod } = getPod(builds[name], 'rollcall');
    const secrets = { DATABASE_URL: 'postgresql://db.example.com', ROLLCALL_ADMIN_SECRET: 'x' };
    const { shutdownDelaySeconds } = new Settings({ ...secrets, ...env });
    expect(container.env).toEqual(
      expect.arrayContaining(Object.keys(secrets).map((name) => expect.objectContaining({ name }))),
    );
    expect(pod.terminationGracePeriodSeconds).toBeGreaterThanOrEqual(shutdownDelaySeconds + 10);

    const mounts = container.volumeMounts.map(({ mountPath }: Resource) => mountPath);
    const files = JSON.stringify(env).match(/\/etc\/[^"]+/g) ?? [];
    expect(mounts.sort()).toEqual([...new Set(files.map(dirname))].sort());
  });

  test("selects Rollcall's pods, on ports that they have", () => {
    const { labels, container } = getPod(builds[name], 'rollcall');
    const getSpec = (kind: string, id = 'rollcall') => findResource(builds[name], kind, id).spec;
    expect(getSpec('PodDisruptionBudget').selector.matchLabels).toEqual(labels);
    expect(getSpec('NetworkPolicy').podSelector.matchLabels).toEqual(labels);
    const services = [getSpec('Service'), getSpec('Service', 'rollcall-dns')];
    expect(services.map(({ selector }) => selector)).toEqual([labels, labels]);
    expect(services.flatMap(({ ports }) => ports)).toMatchObject(
      container.ports.map(({ name, containerPort }: Resource) => ({
        targetPort: name,
        port: containerPort,
      })),
    );
  });
});

test.each([
  ['an unknown field', { imagePolicy: 'Always' }, 'unknown field'],
  ['a container with no restrictions', { securityContext: {} }, 'violate PodSecurity'],
])('the dry run rejects %s', async (_, override, message) => {
  const resources = JSON.parse(JSON.stringify(builds.plain));
  Object.assign(getPod(resources, 'rollcall').container, override);
  await expect(applyResources(kubeconfig, resources, '--dry-run=server')).rejects.toThrow(message);
});

test('the overlay has the same resources as the chart with every component', async () => {
  const chart = await renderChart([
    'replicas=3',
    'database.type=cloudnative-pg',
    'admin.existingSecret=rollcall-admin',
    'identity.writerNamespaces={rollcall-example}',
    'coredns.enabled=true,prometheus.enabled=true,mutualTls.enabled=true',
    'settings.ROLLCALL_METRICS_CAPABILITIES=code-review\\,translation',
  ]);
  // Each tool has its own checksum of the settings, and kustomize reorders a patched list.
  delete findResource(chart, 'Deployment', 'rollcall').spec.template.metadata.annotations;
  const normalise = (resources: Resource[]) => {
    const text = JSON.stringify(resources.filter(({ kind }) => kind !== 'Namespace'));
    const getSortKey = (item: Resource) => `${item.kind} ${item.name ?? item.metadata?.name}`;
    return JSON.parse(text.replaceAll(/(?<=rollcall-settings)-\w+/g, ''), (_, value) =>
      Array.isArray(value)
        ? value.sort((a, b) => getSortKey(a).localeCompare(getSortKey(b)))
        : value,
    );
  };
  expect(normalise(builds.overlay)).toEqual(normalise(chart));
});

test('with mutual TLS, probes and scrapes use HTTPS, and the certificates exist', () => {
  const { container, pod } = getPod(builds.overlay, 'rollcall');
  for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe'])
    expect(container[probe].httpGet).toMatchObject({ scheme: 'HTTPS', port: 'http' });
  const [endpoint] = findResource(builds.overlay, 'PodMonitor', 'rollcall').spec
    .podMetricsEndpoints;
  const getCertificateSpec = (name: string) =>
    findResource(builds.overlay, 'Certificate', name).spec;
  expect(endpoint.scheme).toBe('https');
  expect(endpoint.tlsConfig.keySecret.name).toBe(getCertificateSpec('rollcall-client').secretName);
  expect(getCertificateSpec('rollcall-server').dnsNames).toContain(endpoint.tlsConfig.serverName);
  const { secretName } = getCertificateSpec('rollcall-server');
  expect(pod.volumes).toContainEqual({ name: 'tls', secret: { secretName } });
});

test('Rollcall may reach the API server and the example', () => {
  const { env } = getPod(builds.plain, 'rollcall');
  expect(isEgressAllowed(env, 'https://kubernetes.default.svc')).toBe(true);
  expect(isEgressAllowed(env, getPod(builds.plain, 'code-reviewer').env.AGENT_URL ?? '')).toBe(
    true,
  );
  expect(isEgressAllowed(env, 'https://intranet.example.com')).toBe(false);
});

test('the discovery component does not allow every private network', () => {
  const { env } = getPod(builds.overlay, 'rollcall');
  expect(isEgressAllowed(env, 'https://intranet.example.com')).toBe(false);
});

test("the base has no image tag, which would be appended to an overlay's newName", async () => {
  expect(getPod(await runKustomize('k8s/base'), 'rollcall').container.image).toBe('rollcall');
});

describe("a server with the manifests' settings", () => {
  const rollcall = new Rollcall();
  let portMap: ContainerPortMap;

  beforeAll(async () => {
    const { env, namespace, pod } = getPod(builds.plain, 'rollcall');
    const { data } = findResource(builds.plain, 'ConfigMap', 'rollcall-identity');
    const identity = parse(data['identity.yaml']);
    // Supplies a pod's in-cluster defaults: the API server's URL, its CA and a token for it.
    Object.assign(identity.issuers[0], {
      jwksUrl: `${cluster.url}/openid/v1/jwks`,
      caFile: temporaryDirectory.write('ca.crt', cluster.ca),
      tokenFile: temporaryDirectory.write(
        'own-token',
        await cluster.createToken(namespace, pod.serviceAccountName),
      ),
    });
    portMap = await ContainerPortMap.create();
    await rollcall.start({
      ...portMap.rewriteEnv(env),
      ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', identity),
    });
  });
  afterAll(() => rollcall.stop());

  test('responds to the startup, readiness and liveness probes', async () => {
    const { container } = getPod(builds.plain, 'rollcall');
    for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe'])
      expect((await rollcall.anonymous.get(container[probe].httpGet.path)).status).toBe(200);
  });

  test('lets the example announce itself with its service-account token', async () => {
    const { env, namespace, pod, container } = getPod(builds.plain, 'code-reviewer');
    const { audience, path } = pod.volumes[0].projected.sources[0].serviceAccountToken;
    expect(env.ROLLCALL_TOKEN_FILE).toBe(join(container.volumeMounts[0].mountPath, path));
    const token = await cluster.createToken(namespace, pod.serviceAccountName, audience);
    trackChild(
      new Child('node', ['--import', 'tsx', 'examples/code-review-agent.ts'], {
        ...portMap.rewriteEnv(env),
        ROLLCALL_TOKEN_FILE: temporaryDirectory.write('token', token),
      }),
    );
    await waitUntil(async () => {
      const { agents } = (await rollcall.admin.get('/agents?capability=code-review')).body;
      expect(agents).toMatchObject([{ owner: 'k8s/rollcall-example', status: 'healthy' }]);
    }, 50_000);
    expect(await new DnsClient(portMap.dnsPort).querySrv('code-review')).toHaveLength(1);
  });

  test('lets the sidecar announce its pod, and withdraw it on SIGTERM', async () => {
    const resources = await runKustomize('k8s/example-sidecar');
    await applyResources(kubeconfig, resources);
    const { env, namespace, pod, container } = getPod(resources, 'translator');
    const { audience, path } = pod.volumes[0].projected.sources[0].serviceAccountToken;
    expect(env.ROLLCALL_TOKEN_FILE).toBe(join(container.volumeMounts[0].mountPath, path));
    const token = await cluster.createToken(namespace, pod.serviceAccountName, audience);

    const podPorts = await ContainerPortMap.create();
    const card = JSON.stringify(buildCard('Translator'));
    await using agent = createServer((_, response) => response.end(card));
    await once(agent.listen(podPorts.agentPort, '127.0.0.1'), 'listening');
    const podFields: Record<string, string> = {
      'status.podIP': '127.0.0.1',
      'metadata.name': 'translator-0',
    };
    const expandVariable = (_: string, name: string): string =>
      podFields[
        container.env.find((item: Resource) => item.name === name).valueFrom.fieldRef.fieldPath
      ];
    const args = container.args.map((argument: string) =>
      podPorts.rewriteAddresses(argument.replaceAll(/\$\((\w+)\)/g, expandVariable)),
    );
    const sidecar = trackChild(
      spawnCli(args, {
        ROLLCALL_URL: portMap.rewriteAddresses(env.ROLLCALL_URL),
        ROLLCALL_TOKEN_FILE: temporaryDirectory.write('sidecar-token', token),
      }),
    );
    await waitUntil(async () =>
      expect(await rollcall.admin.getAgent('translator')).toMatchObject({
        owner: 'k8s/rollcall-example',
        instances: [
          { url: `http://127.0.0.1:${podPorts.agentPort}/`, labels: { pod: 'translator-0' } },
        ],
      }),
    );
    expect(await sidecar.kill('SIGTERM')).toBe(0);
    expect((await rollcall.admin.getAgent('translator')).status).toBe('offline');
  });

  test('lets other namespaces read, but not register', async () => {
    await cluster.createServiceAccount('other', 'app');
    const api = new Api(rollcall.url, await cluster.createToken('other', 'app', 'rollcall'));
    expect((await api.get('/agents')).status).toBe(200);
    expect((await api.post('/agents', { card: buildCard('A'), probe: 'none' })).status).toBe(403);
  });

  test('is reached through CoreDNS', async () => {
    const block = findResource(builds.overlay, 'ConfigMap', 'coredns-custom').data[
      'rollcall.server'
    ];
    const { clusterIP, ports } = findResource(builds.overlay, 'Service', 'rollcall-dns').spec;
    expect(block).toContain(`forward . ${clusterIP}:${ports[0].port}`);

    await rollcall.admin.register({ card: buildCard('Till', { skills: ['checkout'] }) });
    const resolver = new DnsClient(await findFreePort());
    const coredns = await Daemon.start({
      files: () => ({
        Corefile: portMap
          .rewriteAddresses(block)
          .replace(':53 {', `:${resolver.port} {\nbind 127.0.0.1`),
      }),
      command: (directory) => ['coredns', '-conf', `${directory}/Corefile`],
      check: () => resolver.queryTcp('', 'SOA'),
    });
    try {
      expect(await resolver.querySrv('checkout')).toEqual(['10 1 443 agent.example.com']);
    } finally {
      await coredns.stop();
    }
  });
});
