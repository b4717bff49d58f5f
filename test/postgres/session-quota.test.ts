import { Client } from 'pg';
import { assertSuccess, type ApiResponse } from '../support/api.js';
import { useRollcall } from '../support/fixtures.js';

const rollcall = useRollcall();
const secretByClient = new Map<string, string>();

async function createClient(id: string, owner: string, scopes = ['agents:read']): Promise<void> {
  const { secret } = assertSuccess(await rollcall.admin.post('/clients', { id, owner, scopes }));
  secretByClient.set(id, secret);
}

/** Inserts rows and restarts: opening thousands of sessions through the API would be slow. */
async function seedSessions(clientId: string, sessionCount: number): Promise<void> {
  await rollcall.child.kill();
  const database = new Client(rollcall.env.DATABASE_URL);
  await database.connect();
  try {
    await database.query(
      `INSERT INTO resources (kind, id, document)
       SELECT 'session', $1::text || n, json_build_object(
         'id', $1::text || n, 'clientId', $1::text, 'state', 'active',
         'expiresAt', '2999-01-01T00:00:00.000Z', 'secrets', json_build_object('hash', ''))
       FROM generate_series(1, $2::int) AS n`,
      [clientId, sessionCount],
    );
  } finally {
    await database.end();
  }
  await rollcall.boot();
}

function openSession(clientId: string): Promise<ApiResponse> {
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: clientId,
    client_secret: secretByClient.get(clientId) ?? '',
    session: 'true',
  });
  return rollcall.anonymous.post('/oauth2/token', form);
}

test('the clients of one owner share half of the sessions, also in concurrent requests', async () => {
  await createClient('seeded', 'greedy');
  await createClient('sibling', 'greedy');
  await createClient('other', 'other');
  await seedSessions('seeded', 4999);

  const responses = await Promise.all(Array.from({ length: 5 }, () => openSession('sibling')));
  const rejected = responses.filter(({ status }) => status === 409);
  expect(rejected).toHaveLength(4);
  expect(rejected[0]?.body.error_description).toContain('the maximum per owner is 5000');
  expect((await openSession('other')).status).toBe(200);
});

test('only an admin can open a session at the total limit', async () => {
  await createClient('filler', 'filler');
  await createClient('late', 'late');
  await createClient('operator', 'operations', ['admin']);
  await seedSessions('filler', 10_000);

  expect((await openSession('late')).status).toBe(409);
  expect((await openSession('operator')).status).toBe(200);
});
