import { Cluster } from '../../support/cluster.js';
import { waitUntil, sleep } from '../../support/wait.js';
import type { Rollcall } from '../../support/rollcall.js';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { Watcher } from '../../support/watcher.js';
import { ALL_STATUSES_QUERY, findViolations } from './checks.js';
import { createSeededRandom, Workload } from './workload.js';

const SEED = Number(process.env.TEST_SEED ?? 7400);
const ROUND_COUNT = Number(process.env.FAULT_ROUNDS ?? 1);

let cluster: Cluster;
let workload: Workload;
let watchers: Watcher[];
let reconnectTimer: NodeJS.Timeout;
const random = createSeededRandom(SEED);
const pickReplica = () => cluster.replicas[random(3)] as Rollcall;
const pickProxy = () => cluster.proxies[random(3)] as TcpProxy;

beforeEach(async () => {
  cluster = await new Cluster().start(3);
  workload = new Workload(cluster, random);
  watchers = await Promise.all(
    cluster.replicas.map(({ admin }) => new Watcher().connect(admin, ALL_STATUSES_QUERY)),
  );
  const connecting = new Set<Watcher>();
  reconnectTimer = setInterval(() => {
    for (const watcher of watchers.filter(
      (candidate) => !candidate.isOpen && !connecting.has(candidate),
    )) {
      connecting.add(watcher);
      const onSettled = () => connecting.delete(watcher);
      watcher.connect(pickReplica().admin, ALL_STATUSES_QUERY).then(onSettled, onSettled);
    }
  }, 200);
});

afterEach(async () => {
  clearInterval(reconnectTimer);
  await workload.stop();
  for (const watcher of watchers) watcher.close();
  await cluster.stop();
});

async function restartReplicas(replicas: Rollcall[]) {
  await Promise.all(replicas.map(({ child }) => child.kill()));
  await Promise.all(replicas.map((replica) => replica.boot()));
}

async function interruptConnection(mode: 'disconnect' | 'stall', durationMs: number) {
  const proxy = pickProxy();
  proxy[mode]();
  await sleep(durationMs);
  proxy.resume();
}

const FAULTS = [
  () => restartReplicas([pickReplica()]),
  () => interruptConnection('stall', 6000),
  async () => {
    await cluster.postgres.crash();
    await sleep(2000);
    await cluster.postgres.start();
  },
  () => interruptConnection('disconnect', 3000),
  () => interruptConnection('stall', 1500),
  () => restartReplicas(cluster.replicas),
];

test(
  'the invariants hold while replicas are killed, Postgres crashes and connections fail',
  async () => {
    await workload.start();
    for (let round = 0; round < ROUND_COUNT; round++) {
      for (const fault of FAULTS) {
        await sleep(500 + random(1000));
        await fault();
      }
    }
    await sleep(1000);
    await workload.stopWriting();

    await waitUntil(async () =>
      expect(await findViolations(cluster, workload, watchers)).toEqual([]),
    );
    for (const count of Object.values(workload.acknowledged)) expect(count).toBeGreaterThan(30);
    for (const { summary } of watchers) expect(summary.length).toBeGreaterThan(100);
  },
  ROUND_COUNT * 180_000,
);

test('the same checks fail if the log is numbered from a plain sequence', async () => {
  await cluster.sql(`
    CREATE SEQUENCE plain START 1000;
    CREATE OR REPLACE FUNCTION claim_log(known_seq BIGINT, known_stamp TEXT, subjects TEXT[], count INTEGER, hint TEXT)
    RETURNS BIGINT LANGUAGE plpgsql AS $$
    DECLARE first BIGINT;
    BEGIN
      IF EXISTS (SELECT FROM changes WHERE seq > known_seq AND kind || '/' || subject = ANY (subjects)) THEN
        RETURN NULL;
      END IF;
      first := nextval('plain') * 1000;
      PERFORM pg_notify('rollcall_log', hint), pg_sleep(random() * 0.05);
      RETURN first;
    END $$`);
  await workload.start();
  // Waits for a count instead of a duration, so each violation is equally likely on a slow machine.
  await waitUntil(() => expect(workload.acknowledged.releases).toBeGreaterThan(100), 45_000);
  await workload.stopWriting();
  await sleep(1000);

  const kinds = (await findViolations(cluster, workload, watchers)).map(
    (violation) => violation.split(':')[0],
  );
  expect(kinds).toEqual(expect.arrayContaining(['diverged', 'lost', 'missed']));
});
