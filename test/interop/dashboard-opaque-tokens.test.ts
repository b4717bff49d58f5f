import { launchBrowser } from '../support/browser.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const temporaryDirectory = useTemporaryDirectory();

test('with opaque access tokens, sign-in names the settings that it needs, and then uses the ID token', async () => {
  const [issuerPort, port] = [String(await findFreePort()), String(await findFreePort())];
  const issuer = `http://127.0.0.1:${issuerPort}`;
  const provider = new Child(process.execPath, [
    'test/support/browser-oidc-provider.js',
    issuerPort,
    `http://127.0.0.1:${port}/ui/callback`,
  ]);
  const corp = {
    name: 'corp',
    issuer,
    grants: [{ scopes: ['agents:read'] }],
    signIn: { clientId: 'dashboard' },
  };
  const writeIdentityFile = (members: object): string =>
    temporaryDirectory.write('identity.json', { issuers: [{ ...corp, ...members }] });
  const rollcall = new Rollcall();
  const browser = await launchBrowser();
  try {
    await waitUntil(() => fetch(`${issuer}/jwks`));
    await rollcall.start({
      ROLLCALL_HTTP_PORT: port,
      ROLLCALL_ANONYMOUS_READS: 'none',
      ROLLCALL_IDENTITY_FILE: writeIdentityFile({ audience: 'rollcall' }),
    });
    const page = await browser.newPage();
    const signIn = async (): Promise<void> => {
      await page.goto(rollcall.url);
      await page.getByRole('button', { name: 'Continue with corp' }).click();
    };
    await signIn();
    expect(await page.getByText('opaque access token').innerText()).toContain('allowIdTokens');

    writeIdentityFile({ audience: 'dashboard', allowIdTokens: true });
    await waitUntil(async () =>
      expect((await rollcall.anonymous.get('/auth/sign-in')).body.issuers[0].audience).toEqual([
        'dashboard',
      ]),
    );
    await signIn();
    expect(await page.getByRole('button', { name: /Sign out/ }).innerText()).toContain('corp/ada');
  } finally {
    await Promise.all([browser.close(), provider.kill(), rollcall.stop()]);
  }
});
