import { LINK_GRANT } from '../../../src/auth/token-request.js';
import { useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall();

const requestToken = (form: Record<string, string>) =>
  rollcall.anonymous.post('/oauth2/token', new URLSearchParams(form));

const refreshSession = async (refresh_token: string) =>
  (await requestToken({ grant_type: 'refresh_token', refresh_token })).body;
const openSession = async (form: Record<string, string>) =>
  (await requestToken({ ...form, session: 'true' })).body.refresh_token;

/** Creates a client, and returns the form of its client credentials grant. */
async function createLogin(id: string, scopes = ['agents:read']) {
  const { secret } = (await rollcall.admin.post('/clients', { id, scopes })).body;
  return { grant_type: 'client_credentials', client_id: id, client_secret: secret };
}

test('a login without `session` returns no refresh token', async () => {
  const { status, body } = await requestToken(await createLogin('sessionless'));
  expect([status, body.refresh_token]).toEqual([200, undefined]);
});

test('a refresh requires the exact refresh token', async () => {
  const refreshToken = await openSession(await createLogin('exact'));
  expect((await refreshSession(refreshToken)).scope).toBe('agents:read');
  expect((await refreshSession(`${refreshToken}0`)).error).toBe('invalid_grant');
});

test('an admin can close one session, and an unrelated client cannot', async () => {
  const login = await createLogin('ops');
  const [first, second] = [await openSession(login), await openSession(login)];

  const path = `/auth/sessions/${first.split('.')[0]}`;
  expect((await (await rollcall.createClient('unrelated')).delete(path)).status).toBe(404);
  expect((await rollcall.admin.delete(path)).status).toBe(204);
  expect((await refreshSession(first)).error).toBe('invalid_grant');
  expect((await refreshSession(second)).scope).toBe('agents:read');
});

test("a session ends when its client's secret is rotated", async () => {
  const refreshToken = await openSession(await createLogin('rotated'));
  expect((await refreshSession(refreshToken)).scope).toBe('agents:read');
  await rollcall.admin.post('/clients/rotated/rotate', { graceSeconds: 0 });
  expect((await refreshSession(refreshToken)).error).toBe('invalid_grant');
});

test('a session is limited to the scopes that it was opened with', async () => {
  const login = await createLogin('narrow', ['admin']);
  const refreshToken = await openSession({ ...login, scope: 'agents:read' });
  expect((await refreshSession(refreshToken)).scope).toBe('agents:read');
});

test('a refresh token is not accepted as a sign-in link code', async () => {
  const code = await openSession(await createLogin('linked', ['admin']));
  expect((await requestToken({ grant_type: LINK_GRANT, code })).body.error).toBe('invalid_grant');
});

test('a session ends when its client is deleted, even if the client is recreated', async () => {
  const client = { id: 'recreated', scopes: ['agents:read'] };
  const refreshToken = await openSession(await createLogin(client.id, client.scopes));
  expect((await refreshSession(refreshToken)).scope).toBe('agents:read');
  await rollcall.admin.delete('/clients/recreated');
  expect((await rollcall.admin.post('/clients', client)).status).toBe(201);
  expect((await refreshSession(refreshToken)).error).toBe('invalid_grant');
});

test("a refresh may narrow the session's scopes, and never widens them", async () => {
  const login = await createLogin('wide', ['admin']);
  const refresh_token = await openSession({ ...login, scope: 'agents:write' });
  const getGrantedScope = async (scope: string) =>
    (await requestToken({ grant_type: 'refresh_token', refresh_token, scope })).body.scope;
  expect(await getGrantedScope('agents:read')).toBe('agents:read');
  expect(await getGrantedScope('admin')).toBe('agents:read');
  expect(await getGrantedScope('')).toBe('agents:write agents:read');
});
