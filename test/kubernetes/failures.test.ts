import { join } from 'node:path';
import type { Api } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { ApiProxy } from '../support/kubernetes/api-proxy.js';
import {
  getKubernetesSource,
  waitForAgent,
  waitForInstances,
  waitForSourceError,
} from '../support/kubernetes/assertions.js';
import { MockPods, type MockPod } from '../support/kubernetes/mock-pods.js';
import { DISCOVERY_ENV, RBAC_PATH, TestCluster } from '../support/kubernetes/test-cluster.js';
import { PostgresServer } from '../support/postgres-server.js';
import { spawnCli, type Variables } from '../support/processes.js';
import { ADMIN_SECRET, Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const WATCH_COUNT = 3;
const STABLE_IDS = ['first', 'second', 'third'];

const { directory } = useTemporaryDirectory();
const [cluster, pods] = [new TestCluster(), new MockPods()];
const proxy = new ApiProxy(cluster);
const replicas: Rollcall[] = [];
let postgres: PostgresServer;
let env: Variables;
let admin: Api;

async function createAgentService(id: string): Promise<MockPod> {
  const pod = pods.addPod(buildCard(id));
  await cluster.createService(`retail/${id}`, [pod]);
  return pod;
}

/** Waits until a new Service is discovered, so that every earlier change has been applied. */
async function waitForSync(id: string): Promise<void> {
  await waitForInstances(admin, id, [await createAgentService(id)]);
}

/** A removal that was later undone would also be in the audit trail. */
async function expectStableAgentsUnchanged(): Promise<void> {
  for (const id of STABLE_IDS) {
    const { events } = (await admin.get(`/audit?subject=${id}`)).body;
    const actions = events.map(({ action }: { action: string }) => action);
    expect(actions.filter((action: string) => action !== 'instance.healthy')).toEqual([
      'agent.registered',
    ]);
  }
}

beforeAll(async () => {
  await pods.start();
  [postgres] = await Promise.all([PostgresServer.create(), cluster.start(), proxy.start()]);
  await cluster.createNamespace('retail');
  for (const id of STABLE_IDS) await createAgentService(id);
  const token = await cluster.createRollcallAccount();
  const kubeconfig = cluster.writeKubeconfig(join(directory, 'config'), token, proxy.url, proxy.ca);
  env = { ...DISCOVERY_ENV, DATABASE_URL: postgres.url, KUBECONFIG: kubeconfig };
  replicas.push(await Rollcall.start(env));
  ({ admin } = replicas[0]);
}, 180_000);
afterEach(() => {
  proxy.intercept = () => undefined;
});
afterAll(async () => {
  await Promise.all([cluster.stop(), ...replicas.map((replica) => replica.stop())]);
  await postgres.remove();
  proxy.stop();
  pods.stop();
});

test('a missing role is reported, and discovery starts once it is granted', async () => {
  await waitForSourceError(admin, 'Bind a ClusterRole with "list" and "watch" on services.');
  await cluster.grantDiscoveryRole();
  await waitForSourceError(admin);
  for (const id of STABLE_IDS) await waitForAgent(admin, id, { status: 'healthy' });
});

test('a role without "watch" on one resource is reported, and removes nothing', async () => {
  const path = `${RBAC_PATH}/clusterroles/rollcall-discovery`;
  const { rules } = await cluster.sendRequest(path);
  const listOnlyRules = rules.map((rule: { resources: string[] }) =>
    rule.resources.includes('endpointslices') ? { ...rule, verbs: ['list'] } : rule,
  );
  await cluster.sendRequest(path, { rules: listOnlyRules }, 'PATCH');
  proxy.endWatches();
  await waitForSourceError(admin, 'Cannot watch endpointslices: HTTP 403');
  await cluster.sendRequest(path, { rules }, 'PATCH');
  await waitForSync('after-role');
  await expectStableAgentsUnchanged();
});

test('an outage of the API server removes nothing, even across a restart of Rollcall', async () => {
  await cluster.killApiServer();
  await waitForSourceError(admin, 'Cannot list services');
  await replicas[0].restart();
  ({ admin } = replicas[0]);
  await cluster.startApiServer();
  await waitForSourceError(admin);
  await waitForSync('after-outage');
  await expectStableAgentsUnchanged();
}, 120_000);

test('an expired watch and a partial list remove nothing, and the missed changes follow', async () => {
  await waitForSync('deleted-unwatched');
  let isListFailing = true;
  proxy.intercept = ({ searchParams }) => {
    // Since its restart, the server rejects this version as too old.
    if (searchParams.has('watch') && isListFailing) searchParams.set('resourceVersion', '1');
    if (searchParams.has('limit')) searchParams.set('limit', '2');
    return searchParams.has('continue') && isListFailing ? 500 : undefined;
  };
  await waitUntil(() => expect(proxy.watchCount).toBe(WATCH_COUNT));
  proxy.endWatches();
  await waitForSourceError(admin, 'Cannot list services: HTTP 500');
  await cluster.deleteService('retail/deleted-unwatched');
  await expectStableAgentsUnchanged();

  isListFailing = false;
  await waitForInstances(admin, 'deleted-unwatched', []);
  await waitForSourceError(admin);
  await expectStableAgentsUnchanged();
});

test('one of two replicas watches, and the other takes over when it is killed', async () => {
  replicas.push(await Rollcall.start(env));
  await waitForSync('deleted-in-hand-over');
  const watcher = await waitUntil(async () => {
    const { replica } = (await getKubernetesSource(admin)).state;
    const match = replicas.find(({ env }) => replica.endsWith(`:${env.ROLLCALL_HTTP_PORT}`));
    expect([proxy.watchCount, match]).toEqual([WATCH_COUNT, expect.anything()]);
    return match as Rollcall;
  });
  const survivor = replicas.find((replica) => replica !== watcher) as Rollcall;
  ({ admin } = survivor);

  await watcher.child.kill();
  await cluster.deleteService('retail/deleted-in-hand-over');
  await waitForSync('after-hand-over');
  await waitForInstances(admin, 'deleted-in-hand-over', []);
  await waitUntil(async () => {
    const { replica } = (await getKubernetesSource(admin)).state;
    expect(replica).toContain(`:${survivor.env.ROLLCALL_HTTP_PORT}`);
  });
  await expectStableAgentsUnchanged();
});

test('with discovery off, the instances stay until the source is deleted', async () => {
  const survivor = replicas.find(({ child }) => child.isRunning) as Rollcall;
  await survivor.restart({ ROLLCALL_KUBERNETES_SELECTOR: '' });
  ({ admin } = survivor);
  await waitForSourceError(admin, 'Discovery is off');
  expect(proxy.watchCount).toBe(0);
  await expectStableAgentsUnchanged();

  await admin.register({ card: buildCard('Permanent'), ttl: undefined });
  expect((await admin.delete('/sources/kubernetes')).status).toBe(204);
  expect(await admin.listAgentIds()).toEqual(['permanent']);
});

test('the server does not start with a selector and no cluster', async () => {
  const variables = { ...env, KUBECONFIG: undefined, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET };
  const { code, stderr } = await spawnCli(['serve'], variables).result();
  expect([code, stderr]).toEqual([1, expect.stringContaining('KUBECONFIG is not set')]);
});
