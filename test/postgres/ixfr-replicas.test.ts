import * as fc from 'fast-check';
import { assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { createPostgresDatabase, type TestDatabase } from '../support/databases.js';
import { DnsClient } from '../support/dns-client.js';
import { SecondaryZone, toZoneContent } from '../support/dns-secondary.js';
import { Rollcall } from '../support/rollcall.js';
import { waitUntil } from '../support/wait.js';

let database: TestDatabase;
let replicas: [Rollcall, Rollcall];
const secondary = new SecondaryZone();

function startReplica(): Promise<Rollcall> {
  return Rollcall.start({
    ...database.env,
    ROLLCALL_PUBLIC_URL: 'https://rollcall.example.com',
    ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1',
  });
}

async function queryTransfer({ dnsPort }: Rollcall, serial?: number) {
  const type = serial === undefined ? 'AXFR' : 'IXFR';
  const messages = await new DnsClient(dnsPort).queryTcpStream('', type, { serial });
  return messages.flatMap(({ answers }) => answers);
}

async function refreshSecondary(replica: Rollcall) {
  return secondary.applyTransfer(await queryTransfer(replica, secondary.serial));
}

/** Waits until all of `running` serve one serial, and checks the secondary against each. */
async function expectConvergence(...running: [Rollcall, ...Rollcall[]]): Promise<void> {
  const zones = await waitUntil(async () => {
    const transfers = await Promise.all(running.map((replica) => queryTransfer(replica)));
    await refreshSecondary(running[0]);
    for (const [soa] of transfers) expect(soa.serial).toBe(secondary.serial);
    return transfers;
  });
  for (const zone of zones) expect(secondary.content).toEqual(toZoneContent(zone));
}

function registerAgent({ admin }: Rollcall, id: string) {
  return admin.register({ id, card: buildCard(id, { skills: ['sorting'] }), probe: 'none' });
}

beforeAll(async () => {
  database = await createPostgresDatabase();
  replicas = [await startReplica(), await startReplica()];
  await expectConvergence(...replicas);
});
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  await database.remove();
});

test('during concurrent writes, a secondary that alternates between replicas needs no full transfer', async () => {
  const anyChange = fc.record({
    id: fc.constantFrom('a', 'b', 'c', 'd'),
    url: fc.nat(3).map((index) => `http://192.0.2.${index}/`),
    skills: fc.subarray(['sorting', 'counting', 'paying']),
    weight: fc.nat(3),
    isDeletion: fc.nat(4).map((value) => value === 0),
  });
  const changes = await fc.sample(anyChange, { numRuns: 200, seed: 1995 });
  const kinds: string[] = [];
  const isComplete = () => kinds.filter((kind) => kind !== 'none').length >= 4;

  const writeChanges = async ({ admin }: Rollcall, firstIndex: number) => {
    for (let index = firstIndex; !isComplete(); index += 2) {
      const { id, url, skills, weight, isDeletion } = changes[index % changes.length];
      if (isDeletion) await admin.delete(`/agents/${id}?force=true`);
      else
        await admin.register({ id, card: buildCard(id, { url, skills }), weight, probe: 'none' });
    }
  };
  const refreshAlternately = async () => {
    while (!isComplete()) kinds.push(await refreshSecondary(replicas[kinds.length % 2]));
  };
  await Promise.all([...replicas.map(writeChanges), refreshAlternately()]);

  expect(kinds).not.toContain('full');
  await expectConvergence(...replicas);
});

test('a change that affects no record leaves the serial unchanged', async () => {
  const [replica] = replicas;
  await registerAgent(replica, 'stable');
  await expectConvergence(...replicas);
  const { serial } = secondary;

  const { secret } = assertSuccess(
    await replica.admin.post('/clients', { id: 'reader', scopes: ['agents:read'] }),
  );
  const signInForm = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: 'reader',
    client_secret: secret,
    session: 'true',
  });
  assertSuccess(await replica.anonymous.post('/oauth2/token', signInForm));
  await registerAgent(replica, 'stable');
  // A transfer waits until the serial covers every earlier change to the zone.
  expect(await refreshSecondary(replica)).toBe('none');
  await registerAgent(replica, 'newcomer');
  expect(await refreshSecondary(replica)).toBe('incremental');
  expect(secondary.serial).toBe(serial + 1);
});

test('a restarted replica sends the full zone once, and then differences', async () => {
  const [first, second] = replicas;
  await registerAgent(first, 'before-restart');
  await second.restart();
  expect(await refreshSecondary(second)).toBe('full');
  for (const replica of [first, second]) {
    await registerAgent(replica, `after-restart-${replica.dnsPort}`);
    expect(await refreshSecondary(replica)).toBe('incremental');
  }
  await expectConvergence(...replicas);
});

test('during a rolling change of settings, the records of the two settings never mix', async () => {
  const [oldReplica, newReplica] = replicas;
  const listTtls = () => [...new Set(secondary.content.map((record) => JSON.parse(record).ttl))];
  await newReplica.restart({ ROLLCALL_DNS_TTL: '60' });
  expect(await refreshSecondary(newReplica)).toBe('full');
  expect(listTtls()).toEqual([60]);

  // The old replica creates the latest serial, and the secondary gets the old TTL back.
  await waitUntil(async () => {
    await registerAgent(oldReplica, `rolling-${Date.now()}`);
    expect(await refreshSecondary(oldReplica)).toBe('full');
  });
  expect(listTtls()).toEqual([5]);

  await oldReplica.shutDown();
  await expectConvergence(newReplica);
  expect(listTtls()).toEqual([60]);
});
