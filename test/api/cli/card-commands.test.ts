import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { runCli } from '../../support/command-host.js';
import { useMocks } from '../../support/fixtures.js';
import { API_KEY_SECURITY, buildSecuredCard } from '../../support/secured-cards.js';
import { evaluateCardTrust, createTestKey } from '../../support/signing.js';

const directory = mkdtempSync(join(tmpdir(), 'rollcall-card-'));
afterAll(() => rmSync(directory, { recursive: true }));
const mock = useMocks();

const runCardCommand = (...args: string[]) => runCli(['card', ...args]);

function writeInputFile(name: string, content: object | string) {
  const path = join(directory, name);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

describe('card check', () => {
  test('fails on the severity in --fail-on', async () => {
    const path = writeInputFile('card.yaml', stringify(buildSecuredCard({ provider: undefined })));
    expect(await runCardCommand('check', path)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('warning provider: '),
    });
    expect(await runCardCommand('check', path, '--fail-on', 'warning')).toMatchObject({ code: 1 });
  });

  test('compares a file with the card that an agent serves', async () => {
    const agent = await mock(({ path }, response) =>
      path === '/.well-known/agent.json' ? buildSecuredCard() : response.writeHead(404).end(),
    );
    const next = writeInputFile('next.json', buildSecuredCard({ skills: ['other'] }));
    const { code, stdout } = await runCardCommand('check', next, '--previous', agent.url, '--json');

    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      passed: false,
      findings: [
        { severity: 'error', code: 'breaking_change', path: 'skills' },
        { severity: 'info' },
      ],
    });
    expect(agent.requests).toHaveLength(2);
  });

  test('names the cause when there is no card to check', async () => {
    const huge = await mock(() => ({ name: 'x'.repeat(2 ** 20) }));
    const closed = await mock(() => ({}));
    await closed.close();
    for (const [source, cause] of [
      [join(directory, 'absent.json'), 'Cannot read'],
      [writeInputFile('broken.json', '{"name": '), 'broken.json: The document is not valid JSON'],
      [`${huge.url}/card.json`, 'larger than 1048576 bytes'],
      [closed.url, 'ECONNREFUSED'],
    ] as const) {
      const { code, stderr } = await runCardCommand('check', source);
      expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
      expect(stderr).toMatch(/^rollcall: .*\n$/);
    }
  });
});

test('keygen, sign and verify work together, and the jku is never fetched', async () => {
  const name = join(directory, 'key');
  const [privateFile, jwks, signed] = [`${name}.private.json`, `${name}.jwks.json`, `${name}.card`];
  const keyHost = await mock(() => ({ keys: [] }));
  expect(await runCardCommand('keygen', '--out', name, '--kid', '2027')).toMatchObject({ code: 0 });
  expect(statSync(privateFile).mode & 0o777).toBe(0o600);
  expect((await runCardCommand('keygen', '--out', name)).stderr).toContain('exists');

  const unsigned = writeInputFile('unsigned.json', buildSecuredCard(API_KEY_SECURITY));
  expect(
    await runCardCommand(
      'sign',
      unsigned,
      '--key',
      privateFile,
      '--jku',
      keyHost.url,
      '--out',
      signed,
    ),
  ).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('may not notice a change to securityRequirements'),
  });

  const runVerify = (path: string, ...flags: string[]) =>
    runCardCommand('verify', path, '--jwks', jwks, ...flags);
  expect(await runVerify(signed, '--domain', 'example.com')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^verified: .*"2027"/),
  });
  expect(
    await runVerify(signed, '--domain', 'example.com', '--endpoint', 'https://b.example/'),
  ).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^partial: "b.example" is outside/),
  });
  const edited = writeInputFile(
    'edited.json',
    readFileSync(signed, 'utf8').replace('X-Key', 'X-Other'),
  );
  const { code, stdout } = await runVerify(edited, '--json');
  expect([code, JSON.parse(stdout)]).toMatchObject([
    1,
    { trust: 'untrusted', verification: { outcome: 'invalid' } },
  ]);
  expect(keyHost.requests).toEqual([]);
});

test('sign accepts a PEM key, and never prints a key that it cannot read', async () => {
  const key = await createTestKey({ alg: 'EdDSA' });
  const pem = writeInputFile(
    'key.pem',
    key.privateKey.export({ format: 'pem', type: 'pkcs8' }).toString(),
  );
  const unsigned = writeInputFile('plain.json', buildSecuredCard());
  const { stdout } = await runCardCommand('sign', unsigned, '--key', pem);
  expect(await evaluateCardTrust(stdout, key.jwks)).toMatchObject({ state: 'verified' });

  const { stderr } = await runCardCommand(
    'sign',
    unsigned,
    '--key',
    writeInputFile('bad.json', '{"d": hunter2}'),
  );
  expect(stderr).toContain('is not a private');
  expect(stderr).not.toContain('hunter2');
});
