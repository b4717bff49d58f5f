import { appendFileSync, cpSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Settings } from '../../src/platform/config/settings.js';
import { runCommand } from '../support/commands.js';
import { ContainerPortMap, isEgressAllowed } from '../support/container-port-map.js';
import { getKubernetesSource, waitForSourceError } from '../support/kubernetes/assertions.js';
import {
  applyResources,
  findResource,
  getPod,
  parseResources,
  renderChart,
  toHelmFlags,
} from '../support/kubernetes/manifests.js';
import { SELECTOR, TestCluster } from '../support/kubernetes/test-cluster.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const NAMESPACE = 'agents';
const NAMESPACE_PATH = `/api/v1/namespaces/${NAMESPACE}`;
const DRIFT_CHECK = ['node', resolve('scripts/render-kustomize.ts'), '--check'];

const { directory, write } = useTemporaryDirectory();
const cluster = new TestCluster();
const kubeconfig = join(directory, 'kubeconfig');

const runHelm = (...args: string[]) =>
  runCommand(['helm', ...args, `--namespace=${NAMESPACE}`, `--kubeconfig=${kubeconfig}`], {
    env: { ...process.env, KUBECACHEDIR: directory },
  });
const getManifest = async () => parseResources(await runHelm('get', 'manifest', 'rollcall'));
const upgradeRelease = (...values: string[]) =>
  runHelm('upgrade', '--install', 'rollcall', 'k8s/chart', ...toHelmFlags(values));
const getAdminSecret = async () =>
  atob((await cluster.sendRequest(`${NAMESPACE_PATH}/secrets/rollcall-admin`)).data.secret);

beforeAll(async () => {
  await cluster.start();
  cluster.writeKubeconfig(kubeconfig, cluster.adminToken);
  await cluster.createNamespace(NAMESPACE, { 'pod-security.kubernetes.io/warn': 'restricted' });
}, 120_000);
afterAll(() => cluster.stop());

test('the kustomize directories match the chart', async () => {
  expect(await runCommand(DRIFT_CHECK)).toBe('');
});

test('the drift check names an edited file and an extra one', async () => {
  for (const path of ['k8s', '.prettierrc.json'])
    cpSync(path, join(directory, path), { recursive: true });
  appendFileSync(join(directory, 'k8s/base/services.yaml'), '  type: NodePort\n');
  write('k8s/components/coredns/extra.yaml', '');
  await expect(runCommand(DRIFT_CHECK, { cwd: directory })).rejects.toThrow(
    'k8s/chart: k8s/base/services.yaml, k8s/components/coredns/extra.yaml\n',
  );
});

test('the chart passes lint, and has the version of the package', async () => {
  expect(await runHelm('lint', '--strict', 'k8s/chart', ...toHelmFlags([]))).toContain(
    ' 0 chart(s) failed',
  );
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(parseResources(readFileSync('k8s/chart/Chart.yaml', 'utf8'))).toMatchObject([
    { version, appVersion: version },
  ]);
});

test.each([
  ['image.repository=', '/image/repository'],
  ['discovery.enable=true', "'enable' not allowed"],
  ['database.type=mysql', '/database/type'],
  ['database.type=external', 'set one of database.external.url and'],
  ['database.external.url=postgresql://db', 'database.type must be external'],
  ['replicas=3', 'replicas is over 1'],
  ['ingress.enabled=true', 'ingress.host is required'],
])('%s is rejected', async (value, expectedText) => {
  await expect(renderChart([value])).rejects.toThrow(expectedText);
});

test.each([
  ['the defaults', []],
  ['a database URL', ['database.type=external,database.external.url=postgresql://db/rollcall']],
  [
    'every option',
    [
      'database.type=cloudnative-pg,autoscaling.enabled=false,clusterDomain=cluster.test',
      'coredns.enabled=true,prometheus.enabled=true,mutualTls.enabled=true',
      'ingress.enabled=true,ingress.host=agents.example.com,ingress.className=nginx',
      'ingress.annotations.a=b,ingress.trustedProxies={10.1.0.0/16},image.pullSecrets={pull}',
      'networkPolicy.extraPeers[0].ipBlock.cidr=192.0.2.0/24,podAnnotations.a=b,nodeSelector.a=b',
      'tolerations[0].operator=Exists,extraEnv[0].name=A,extraEnv[0].value=b',
      'extraVolumes[0].name=a,extraVolumes[0].secret.secretName=a',
      'extraVolumeMounts[0].name=a,extraVolumeMounts[0].mountPath=/a',
      'settings.ROLLCALL_SHUTDOWN_DELAY=45',
    ],
  ],
])('with %s, the API server and Rollcall accept the chart', async (_, values) => {
  const resources = await renderChart(values, NAMESPACE);
  expect(await applyResources(kubeconfig, resources, '--dry-run=server')).toContain(
    'deployment.apps/rollcall',
  );
  const { env, pod } = getPod(resources, 'rollcall');
  const { shutdownDelaySeconds } = new Settings({ ...env, ROLLCALL_ADMIN_SECRET: 'x' });
  expect(pod.terminationGracePeriodSeconds).toBe(shutdownDelaySeconds + 20);
});

describe('a release', () => {
  beforeAll(() => runHelm('install', 'rollcall', 'k8s/chart', ...toHelmFlags([])));

  test('runs with its own settings, generated secret and role', async () => {
    const { env, pod, container } = getPod(await getManifest(), 'rollcall');
    expect(isEgressAllowed(env, 'https://intranet.example.com')).toBe(false);
    expect(container.volumeMounts).toContainEqual({ name: 'data', mountPath: '/data' });
    const token = await cluster.createToken(NAMESPACE, pod.serviceAccountName);
    const rollcall = await Rollcall.start({
      ...(await ContainerPortMap.create()).rewriteEnv(env),
      ROLLCALL_DATA_DIR: env.ROLLCALL_DATA_DIR.replace(/^\/data/, directory),
      // kubernetes.test.ts runs the identity file, which needs a pod's paths.
      ROLLCALL_IDENTITY_FILE: undefined,
      ROLLCALL_ADMIN_SECRET: await getAdminSecret(),
      KUBECONFIG: cluster.writeKubeconfig(join(directory, 'pod-kubeconfig'), token),
    });
    try {
      await waitForSourceError(rollcall.admin);
      expect(await getKubernetesSource(rollcall.admin)).toMatchObject({ selector: SELECTOR });
    } finally {
      await rollcall.stop();
    }
  }, 120_000);

  test('keeps its secret when it is upgraded to the documented values', async () => {
    const secret = await getAdminSecret();
    const [, values] =
      /```yaml\n(image:.*?)```/s.exec(readFileSync('docs/deployment.md', 'utf8')) ?? [];
    await runHelm('upgrade', 'rollcall', 'k8s/chart', `--values=${write('values.yaml', values)}`);
    expect(await getAdminSecret()).toBe(secret);

    const resources = await getManifest();
    expect(getPod(resources, 'rollcall').env).toMatchObject({
      ROLLCALL_PUBLIC_URL: 'https://agents.example.com',
      ROLLCALL_MAX_AGENTS: '1000000',
    });
    const { service } = findResource(resources, 'Ingress', 'rollcall').spec.rules[0].http.paths[0]
      .backend;
    expect(findResource(resources, 'Service', service.name).spec.ports).toMatchObject([
      service.port,
    ]);
  });

  test('is not moved from Postgres to an empty database by an upgrade that omits its values', async () => {
    await expect(upgradeRelease()).rejects.toThrow('The release uses Postgres');
  });

  test('keeps the Secrets that it created when they are named as existing ones', async () => {
    const [secret, url] = [await getAdminSecret(), 'postgresql://db/rollcall'];
    await upgradeRelease(`database.type=external,database.external.url=${url}`);
    await upgradeRelease(
      'database.type=external,database.external.existingSecret=rollcall-database',
      'admin.existingSecret=rollcall-admin',
    );
    const { data } = await cluster.sendRequest(`${NAMESPACE_PATH}/secrets/rollcall-database`);
    expect([await getAdminSecret(), atob(data.uri)]).toEqual([secret, url]);
  });

  test('leaves its volume and its secret when it is uninstalled', async () => {
    const secret = await getAdminSecret();
    await runHelm('uninstall', 'rollcall');
    const { metadata } = await cluster.sendRequest(
      `${NAMESPACE_PATH}/persistentvolumeclaims/rollcall-data`,
    );
    expect(metadata.deletionTimestamp).toBeUndefined();
    expect(await getAdminSecret()).toBe(secret);
  });
});

describe('without podNetworks', () => {
  const addNode = (name: string, podCIDR: string) =>
    cluster.sendRequest('/api/v1/nodes', { metadata: { name }, spec: { podCIDR } });
  const listEgressNetworks = async () =>
    getPod(await getManifest(), 'rollcall')
      .env.ROLLCALL_EGRESS_ALLOW.split(',')
      .filter((entry) => entry.includes('/'));

  test("the egress rule has only the nodes' well-known pod network", async () => {
    await addNode('k3s', '10.42.1.0/24');
    await upgradeRelease();
    expect(await listEgressNetworks()).toEqual(['10.42.0.0/16']);
  });

  test('a node with another pod network is rejected until the value is set', async () => {
    await addNode('managed', '10.8.0.0/24');
    await expect(upgradeRelease()).rejects.toThrow('Set podNetworks');
    await upgradeRelease('podNetworks={10.8.0.0/14}');
    expect(await listEgressNetworks()).toEqual(['10.8.0.0/14']);
  });
});
