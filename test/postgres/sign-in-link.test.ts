import { LINK_GRANT } from '../../src/auth/token-request.js';
import { createPostgresDatabase, type TestDatabase } from '../support/databases.js';
import { waitUntil } from '../support/wait.js';
import { Rollcall } from '../support/rollcall.js';
import { TTY_ENV, waitForSignInLink } from '../support/sign-in-link.js';

const [ttyReplica, otherReplica] = [new Rollcall(), new Rollcall()];
let database: TestDatabase;

beforeAll(async () => {
  database = await createPostgresDatabase();
  await Promise.all([
    ttyReplica.start({ ...database.env, ...TTY_ENV }),
    otherReplica.start(database.env),
  ]);
});
afterAll(async () => {
  await Promise.all([ttyReplica.stop(), otherReplica.stop()]);
  await database.remove();
});

const requestToken = async ({ anonymous }: Rollcall, form: Record<string, string>) =>
  (await anonymous.post('/oauth2/token', new URLSearchParams(form))).body;
const refreshSession = (replica: Rollcall, refresh_token: string) =>
  requestToken(replica, { grant_type: 'refresh_token', refresh_token });

test('a link that is used on two replicas concurrently opens one session, which both accept', async () => {
  const [, code = ''] = (await waitForSignInLink(ttyReplica)).split('#code=');
  expect((await refreshSession(otherReplica, code)).error).toBe('invalid_grant');

  const responses = await Promise.all(
    [otherReplica, ttyReplica, otherReplica, ttyReplica].map((replica) =>
      requestToken(replica, { grant_type: LINK_GRANT, code }),
    ),
  );
  expect(responses.filter(({ error }) => error === 'invalid_grant')).toHaveLength(3);
  const { refresh_token } = responses.find(({ error }) => !error);
  for (const replica of [ttyReplica, otherReplica])
    expect((await refreshSession(replica, refresh_token)).scope).toBe('admin');

  const [id, secret] = refresh_token.split('.');
  await otherReplica.admin.delete(`/auth/sessions/${id}`);
  await waitUntil(async () =>
    expect((await refreshSession(ttyReplica, refresh_token)).error).toBe('invalid_grant'),
  );

  const auditResponse = await otherReplica.admin.get(`/audit?subject=${id}`);
  expect(auditResponse.body.events).toMatchObject(
    ['closed', 'opened', 'offered'].map((verb) => ({ action: `session.${verb}` })),
  );
  expect(auditResponse.text).not.toMatch(/[\da-f]{64}/);
  const log = otherReplica.child.stdout + otherReplica.child.stderr;
  for (const sensitiveValue of ['#code=', code, secret]) expect(log).not.toContain(sensitiveValue);
});
