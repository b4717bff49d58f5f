import { buildCard } from '../support/cards.js';
import { DnsClient } from '../support/dns-client.js';
import { waitUntil } from '../support/wait.js';
import { PostgresServer } from '../support/postgres-server.js';
import { Rollcall } from '../support/rollcall.js';

const STALE_ANSWER = 3;
let postgres: PostgresServer;
const replicas: Rollcall[] = [];

async function startReplica() {
  const replica = await Rollcall.start({
    DATABASE_URL: postgres.url,
    ROLLCALL_PUBLIC_URL: 'https://rollcall.example.com',
    ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1',
  });
  replicas.push(replica);
  return { admin: replica.admin, dns: new DnsClient(replica.dnsPort) };
}

beforeAll(async () => {
  postgres = await PostgresServer.create();
});
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  await postgres.remove();
});

test('a replica that loaded a snapshot and one that followed the log serve one zone and serial', async () => {
  const first = await startReplica();
  await first.admin.register({
    card: buildCard('Early', { url: 'http://192.0.2.1/', skills: ['waiting'] }),
  });
  const second = await startReplica();
  await second.admin.register({ card: buildCard('Late', { skills: ['waiting'] }) });

  const transferZone = async (dns: DnsClient) =>
    (await dns.queryTcpStream('', 'AXFR'))
      .flatMap(({ answers }) => answers.map((record) => JSON.stringify(record)))
      .sort();
  await waitUntil(async () =>
    expect(await transferZone(first.dns)).toEqual(await transferZone(second.dns)),
  );
  await waitUntil(async () =>
    expect(await first.dns.getSerial()).toBe(await second.dns.getSerial()),
  );
  expect(await first.dns.querySrv('waiting')).toHaveLength(2);
  expect((await second.dns.queryUdp('192-0-2-1.ip.hosts', 'A')).answers).toHaveLength(1);
});

test('while Postgres is down, answers continue and are marked as stale', async () => {
  const { admin, dns } = await startReplica();
  await admin.register({ card: buildCard('Survivor', { skills: ['lasting'] }) });
  const queryService = () => dns.queryUdp('_a2a._tcp.lasting', 'SRV', { edns: 1232 });

  await postgres.crash();
  await waitUntil(async () =>
    expect(await queryService()).toMatchObject({
      code: 'NOERROR',
      answers: [{ target: 'agent.example.com' }],
      opt: { rdata: [{ infoCode: STALE_ANSWER }] },
    }),
  );
  expect(await dns.querySrv('lasting')).toHaveLength(1);

  await postgres.start();
  await waitUntil(async () => expect((await queryService()).opt.rdata).toEqual([]));
});
