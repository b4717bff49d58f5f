import { launchBrowser } from '../support/browser.js';
import { buildCard } from '../support/cards.js';
import { waitUntil } from '../support/wait.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const RESOURCE = 'https://rollcall.example.com';
const temporaryDirectory = useTemporaryDirectory();

test('an anonymous user sees public agents, and internal ones after signing in with a provider', async () => {
  const [issuerPort, port] = [String(await findFreePort()), String(await findFreePort())];
  const issuer = `http://127.0.0.1:${issuerPort}`;
  const provider = new Child(process.execPath, [
    'test/support/browser-oidc-provider.js',
    issuerPort,
    `http://127.0.0.1:${port}/ui/callback`,
  ]);
  const signIn = {
    clientId: 'dashboard',
    scopes: ['openid', 'agents:read'],
    parameters: { resource: RESOURCE },
  };
  const corp = { name: 'corp', issuer, audience: RESOURCE, tokenScopes: ['agents:read'], signIn };
  const rollcall = new Rollcall();
  const browser = await launchBrowser();
  try {
    await waitUntil(() => fetch(`${issuer}/jwks`));
    await rollcall.start({
      ROLLCALL_HTTP_PORT: port,
      ROLLCALL_ANONYMOUS_READS: 'public',
      ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', { issuers: [corp] }),
    });
    await rollcall.admin.register({ card: buildCard('open'), visibility: 'public' });
    await rollcall.admin.register({ card: buildCard('inner') });

    const page = await browser.newPage();
    const waitForAgentNames = (names: string[]) =>
      waitUntil(async () => expect(await page.locator('tbody a').allInnerTexts()).toEqual(names));
    await page.goto(rollcall.url);
    await waitForAgentNames(['open']);
    await page.getByRole('link', { name: 'Sign in' }).click();
    await page.getByRole('button', { name: 'Continue with corp' }).click();
    await waitForAgentNames(['inner', 'open']);
    expect(await page.getByRole('navigation').getByRole('link').allInnerTexts()).toEqual([
      'Fleet',
      'Capabilities',
    ]);
    await page.getByRole('button', { name: 'Sign out corp/ada' }).click();
    await waitForAgentNames(['open']);
  } finally {
    await Promise.all([browser.close(), provider.kill(), rollcall.stop()]);
  }
});
