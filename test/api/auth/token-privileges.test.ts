import { Api, assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useRollcall } from '../../support/fixtures.js';
import {
  listIdsViaA2a,
  listIdsViaArdList,
  listIdsViaMcp,
  listIdsViaSearch,
} from '../../support/protocols.js';
import { ADMIN_SECRET } from '../../support/rollcall.js';
import { Watcher } from '../../support/watcher.js';

const [READ, WRITE, SEND] = ['agents:read', 'agents:write', 'a2a:tasks:send'];

interface TestSession {
  api: Api;
  refreshToken: string;
}

const rollcall = useRollcall();
let secret = '';

async function createClient(id: string): Promise<string> {
  return assertSuccess(await rollcall.admin.post('/clients', { id, scopes: [READ, WRITE, SEND] }))
    .secret;
}

async function requestToken(form: Record<string, string>): Promise<TestSession> {
  const body = assertSuccess(
    await rollcall.anonymous.post('/oauth2/token', new URLSearchParams(form)),
  );
  return { api: new Api(rollcall.url, body.access_token), refreshToken: body.refresh_token };
}

function openSession(scope = ''): Promise<TestSession> {
  const credentials = { client_id: 'team', client_secret: secret };
  return requestToken({ grant_type: 'client_credentials', ...credentials, session: 'true', scope });
}

async function refreshSession({ refreshToken }: TestSession, scope = ''): Promise<Api> {
  return (await requestToken({ grant_type: 'refresh_token', refresh_token: refreshToken, scope }))
    .api;
}

function getSessionPath({ refreshToken }: TestSession): string {
  return `/auth/sessions/${refreshToken.split('.')[0]}`;
}

async function listWatchedIds(api: Api): Promise<string[]> {
  const watcher = await new Watcher().connect(api);
  watcher.close();
  return [...watcher.view.keys()];
}

beforeAll(async () => {
  secret = await createClient('team');
  const team = await rollcall.anonymous.login('team', secret);
  const skills = ['bookkeeping'];
  await team.register({ card: buildCard('hidden', { skills }), visibility: 'restricted' });
  await team.register({
    card: buildCard('shown', { skills }),
    probe: { http: `${rollcall.url}/healthz` },
  });
  await rollcall.admin.register({ card: buildCard('operations'), visibility: 'restricted' });
});

describe('an implied agents:read', () => {
  test.each<[string, (api: Api) => Promise<string[]>]>([
    ['a list', (api) => api.listAgentIds()],
    ['a search', (api) => listIdsViaSearch(api, 'bookkeeping')],
    ['a watch', listWatchedIds],
    ['ARD', listIdsViaArdList],
    ['MCP', (api) => listIdsViaMcp(api, 'bookkeeping')],
    ['A2A', (api) => listIdsViaA2a(api, 'bookkeeping')],
  ])("does not show the owner's restricted agents in %s", async (_, listIds) => {
    // This order also fills the response cache with the owner's view first.
    const explicit = await rollcall.anonymous.login('team', secret, `${SEND} ${READ}`);
    const implied = await rollcall.anonymous.login('team', secret, SEND);
    await waitUntil(async () =>
      expect((await listIds(explicit)).toSorted()).toEqual(['hidden', 'shown']),
    );
    expect(await listIds(implied)).toEqual(['shown']);
  });

  test("does not show the owner's probe URL", async () => {
    const implied = await rollcall.anonymous.login('team', secret, SEND);
    expect((await implied.getAgent('shown')).instances[0].probe).toBe('http');
    expect((await implied.get('/agents/hidden')).status).toBe(404);
  });

  test("does not show an admin's restricted agents", async () => {
    const implied = await rollcall.anonymous.login('admin', ADMIN_SECRET, SEND);
    expect(await implied.listAgentIds()).toEqual(['shown']);
  });

  test('is reported by /auth/me, with the identity that an agent verifies', async () => {
    const implied = await rollcall.anonymous.login('team', secret, SEND);
    expect((await implied.get('/auth/me')).body).toMatchObject({
      id: 'team',
      owner: 'team',
      scopes: [SEND, READ],
      isReadImplied: true,
    });
  });

  test.each([
    { session: SEND, refresh: '', expected: 404 },
    { session: SEND, refresh: READ, expected: 404 },
    { session: '', refresh: SEND, expected: 404 },
    { session: READ, refresh: '', expected: 200 },
    { session: WRITE, refresh: READ, expected: 200 },
  ])(
    'a session for "$session", refreshed for "$refresh", gets $expected for a restricted agent',
    async ({ session, refresh, expected }) => {
      const api = await refreshSession(await openSession(session), refresh);
      expect((await api.get('/agents/hidden')).status).toBe(expected);
    },
  );

  test('cannot close a session that has more privileges', async () => {
    const session = await openSession();
    const implied = await refreshSession(session, SEND);
    expect((await implied.delete(getSessionPath(session))).status).toBe(404);
  });

  test('can close a session that has the same privileges', async () => {
    const session = await openSession(SEND);
    expect((await session.api.delete(getSessionPath(session))).status).toBe(204);
  });
});

describe('an access token', () => {
  test('is revoked with its session, and its watch is closed', async () => {
    const [session, other] = [await openSession(), await openSession()];
    const refreshed = await refreshSession(session);
    const watcher = await new Watcher().connect(refreshed);
    assertSuccess(await session.api.delete(getSessionPath(session)));

    for (const api of [session.api, refreshed])
      expect((await api.get('/agents')).body.detail).toContain('session has ended');
    await waitUntil(() => expect(watcher.isOpen).toBe(false));
    expect((await other.api.get('/agents')).status).toBe(200);
  });
});
