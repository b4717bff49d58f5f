import { buildCard } from '../support/cards.js';
import { runCli } from '../support/command-host.js';
import { createPostgresDatabase, runSql, type PostgresDatabase } from '../support/databases.js';
import { findFreePort } from '../support/ports.js';
import { Rollcall } from '../support/rollcall.js';
import { TcpProxy } from '../support/tcp-proxy.js';

let database: PostgresDatabase;
let url: URL;
let stalledProxy: TcpProxy;

beforeAll(async () => {
  database = await createPostgresDatabase();
  url = new URL(database.env.DATABASE_URL);
  stalledProxy = await TcpProxy.start(Number(url.port));
  stalledProxy.stall();
});
afterAll(async () => {
  stalledProxy.close();
  await database.remove();
});

function migrateThroughPorts(ports: unknown[]) {
  const hosts = ports.map((port) => `127.0.0.1:${String(port)}`).join();
  return runCli(['migrate'], {
    DATABASE_URL: `${url.href.replace(url.host, hosts)}?connect_timeout=1`,
  });
}

test('a host that refuses or does not answer is skipped', async () => {
  const ports = [await findFreePort(), stalledProxy.port, url.port];
  expect(await migrateThroughPorts(ports)).toMatchObject({ code: 0 });
});

test('if every host fails, the error has the cause for each', async () => {
  const closedPort = await findFreePort();
  const { stderr } = await migrateThroughPorts([closedPort, stalledProxy.port]);
  expect(stderr).toContain(`127.0.0.1:${closedPort}: connect ECONNREFUSED`);
  expect(stderr).toMatch(new RegExp(`:${stalledProxy.port}: .*timed out.*connect_timeout`));
});

test('connection_limit bounds the pool, which excludes the connection for LISTEN', async () => {
  const rollcall = await Rollcall.start({
    DATABASE_URL: `${url.href}?connection_limit=1&application_name=limited`,
  });
  try {
    await Promise.all(
      Array.from({ length: 10 }, (_, index) => [
        rollcall.admin.register({ card: buildCard(`agent-${index}`) }),
        rollcall.admin.get('/audit'),
      ]).flat(),
    );
    const connections = await runSql(
      url.href,
      `SELECT FROM pg_stat_activity WHERE datname = current_database()
        AND application_name = 'limited' AND query <> '' AND query NOT LIKE 'LISTEN%'`,
    );
    expect(connections).toHaveLength(1);
  } finally {
    await rollcall.stop();
  }
});
