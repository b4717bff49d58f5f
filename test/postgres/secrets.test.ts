import { Api } from '../support/api.js';
import { createCertificateAuthority } from '../support/certificates.js';
import { createPostgresDatabase, runSql, type TestDatabase } from '../support/databases.js';
import { waitUntil } from '../support/wait.js';
import { ADMIN_SECRET, Rollcall } from '../support/rollcall.js';

const [firstReplica, secondReplica] = [new Rollcall(), new Rollcall()];
let database: TestDatabase;

beforeAll(async () => {
  database = await createPostgresDatabase();
  await Promise.all([firstReplica.start(database.env), secondReplica.start(database.env)]);
});
afterAll(async () => {
  await Promise.all([firstReplica.stop(), secondReplica.stop()]);
  await database.remove();
});

test('a new client works on another replica immediately, and gets 401 there once deleted', async () => {
  const { token } = await firstReplica.createClient('roamer');
  const clientOnSecondReplica = new Api(secondReplica.url, token);
  expect((await clientOnSecondReplica.get('/agents')).status).toBe(200);
  await firstReplica.admin.delete('/clients/roamer');
  await waitUntil(async () =>
    expect((await clientOnSecondReplica.get('/agents')).status).toBe(401),
  );
});

test('the database contains no client secret, only hashes', async () => {
  const created = await firstReplica.admin.post('/clients', { id: 'hashed', scopes: [] });
  const rotated = await firstReplica.admin.post('/clients/hashed/rotate');
  const [row] = await runSql<{ dump: string }>(
    database.env.DATABASE_URL as string,
    `SELECT schema_to_xml('public', false, false, '')::text AS dump`,
  );
  expect(row?.dump).toContain('hashed');
  for (const secret of [created.body.secret, rotated.body.secret, ADMIN_SECRET])
    expect(row?.dump).not.toContain(secret);
});

test("a credential's key is stored among its secrets only, even if it came in the certificate's file", async () => {
  const { cert, key } = await (await createCertificateAuthority('corp')).issue('CN=rollcall');
  await firstReplica.admin.put('/credentials/mesh', {
    origin: 'https://example.com',
    cert: key + cert,
    key,
  });
  const rows = await runSql(
    database.env.DATABASE_URL as string,
    `SELECT document::jsonb->>'cert' AS cert FROM resources WHERE kind = 'credential'`,
  );
  expect(rows).toEqual([{ cert }]);
  await waitUntil(async () =>
    expect((await secondReplica.admin.get('/credentials')).text).toContain('mesh'),
  );
});
