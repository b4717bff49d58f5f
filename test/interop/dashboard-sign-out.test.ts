import type { Browser, Page } from 'playwright-core';
import { launchBrowser, signInAsAdmin } from '../support/browser.js';
import { waitUntil } from '../support/wait.js';
import { useMocks, useRollcall } from '../support/fixtures.js';
import { MockIssuer } from '../support/issuer.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const rollcall = useRollcall();
const temporaryDirectory = useTemporaryDirectory();
const startMock = useMocks();
let browser: Browser;

beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser.close());

async function readCredentials(page: Page): Promise<{ token: string } | null> {
  return JSON.parse(await page.evaluate<string>('Object.values(localStorage)[0]'));
}

function clickSignOut(page: Page): Promise<void> {
  return page.getByRole('button', { name: /^Sign out/ }).click();
}

test("signing out revokes the session's access token", async () => {
  const page = await browser.newPage();
  await signInAsAdmin(page, rollcall.url);
  const headers = { authorization: `Bearer ${(await readCredentials(page))?.token}` };
  expect((await rollcall.anonymous.get('/auth/me', headers)).status).toBe(200);
  await clickSignOut(page);
  await waitUntil(async () =>
    expect((await rollcall.anonymous.get('/auth/me', headers)).status).toBe(401),
  );
});

test('signing out while offline deletes the credentials, and reports that nothing was revoked', async () => {
  const page = await browser.newPage();
  await signInAsAdmin(page, rollcall.url);
  await page.route('**/oauth2/token', (route) => route.abort());
  await clickSignOut(page);
  await page.getByText('the refresh token was not revoked').waitFor();
  expect(await readCredentials(page)).toBeNull();
});

test("signing out revokes a provider's refresh token", async () => {
  const [issuer, server] = [new MockIssuer(), new Rollcall()];
  await issuer.start();
  const accessToken = await issuer.sign();
  const revocation = await startMock((_, response) =>
    response.setHeader('access-control-allow-origin', '*').end(),
  );
  const provider = await startMock(({ path }, response) => {
    if (path === '/token') {
      response.setHeader('access-control-allow-origin', '*');
      return { access_token: accessToken, refresh_token: 'the-refresh-token' };
    }
    const query = new URL(path, provider.url).searchParams;
    const location = `${query.get('redirect_uri')}?code=code&state=${query.get('state')}`;
    return response.writeHead(302, { location }).end();
  });
  const signIn = {
    clientId: 'dashboard',
    authorizationEndpoint: `${provider.url}/authorize`,
    tokenEndpoint: `${provider.url}/token`,
    revocationEndpoint: revocation.url,
  };
  const grants = [{ scopes: ['agents:read'] }];
  const issuers = [{ name: 'corp', issuer: issuer.url, audience: 'rollcall', grants, signIn }];
  try {
    await server.start({
      ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', { issuers }),
    });
    const page = await browser.newPage();
    await page.goto(server.url);
    await page.getByRole('button', { name: 'Continue with corp' }).click();
    await clickSignOut(page);
    await waitUntil(() =>
      expect(revocation.requests.map(({ body }) => body)).toEqual([
        'client_id=dashboard&token=the-refresh-token&token_type_hint=refresh_token',
      ]),
    );
  } finally {
    issuer.stop();
    await server.stop();
  }
});
