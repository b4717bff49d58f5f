import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { buildCard } from '../../support/cards.js';
import { runCli } from '../../support/command-host.js';
import { useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';

const rollcall = useRollcall();
let directory: string;
beforeAll(async () => (directory = await mkdtemp(join(tmpdir(), 'rollcall-cli-'))));
afterAll(() => rm(directory, { recursive: true }));

const runCommand = (...args: string[]) => runCli(args, rollcall.env);
const runCliJson = async (...args: string[]) =>
  JSON.parse((await runCommand(...args, '--json')).stdout);

async function writeYaml(name: string, value: object) {
  await writeFile(join(directory, name), stringify(value));
  return join(directory, name);
}

test('apply creates and updates signers, rules, clients and webhooks, and shows a new secret once', async () => {
  const key = await createTestKey();
  const catalogue = {
    agents: [
      { card: await key.sign(buildCard('teller', { skills: ['payments'] })), probe: 'none' },
    ],
    signers: [{ name: 'acme', jwks: key.jwks, domains: ['Example.com'] }],
    rules: [
      {
        name: 'payments',
        type: 'reserve-capability',
        capability: 'Payments',
        signers: ['acme'],
        owners: ['bank'],
      } as object,
    ],
    clients: [{ id: 'ci', scopes: ['agents:read'] }],
    webhooks: [{ name: 'alerts', url: `${rollcall.url}/nowhere`, events: ['agent.deleted'] }],
  };
  const runApply = async (...flags: string[]) =>
    runCliJson('apply', '-f', await writeYaml('all.yaml', catalogue), ...flags);
  const getOutcomes = (results: { outcome: string }[]) => results.map(({ outcome }) => outcome);

  expect(getOutcomes(await runApply('--dry-run'))).toEqual(Array(5).fill('created'));
  const created = await runApply();
  expect(getOutcomes(created)).toEqual(Array(5).fill('created'));
  expect((await rollcall.anonymous.login('ci', created[2].secret)).token).toBeDefined();
  expect((await rollcall.admin.getAgent('teller')).trust).toBe('verified');
  const reapplied = await runApply();
  expect([getOutcomes(reapplied), JSON.stringify(reapplied)]).toEqual([
    Array(5).fill('unchanged'),
    expect.not.stringContaining('secret'),
  ]);

  catalogue.rules = [
    { name: 'payments', type: 'reserve-capability', capability: 'payments', owners: ['bank'] },
  ];
  catalogue.clients = [{ id: 'ci', scopes: ['agents:write'] }];
  const changed = await runApply();
  expect(getOutcomes(changed)).toEqual(['unchanged', 'updated', 'updated', 'unchanged', 'failed']);
  expect(changed[1].warnings).toMatchObject([{ code: 'violation', path: 'teller' }]);
});

test('apply rejects a misspelt section instead of ignoring it', async () => {
  const { code, stderr } = await runCommand(
    'apply',
    '--dry-run',
    '-f',
    await writeYaml('typo.yaml', { agents: [], Rule: [] }),
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining('Did you mean "rules"?')]);
});

test('signers enrols public keys, and rejects a private key', async () => {
  const key = await createTestKey();
  const createSigner = async (jwks: object) =>
    runCommand(
      'signers',
      'create',
      'cli',
      '--domain',
      'example.org',
      '--jwks',
      await writeYaml('keys.yaml', jwks),
    );
  expect(await createSigner({ keys: [{ ...key.publicJwk, d: 'AAAA' }] })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^rollcall: .*private key/),
  });
  expect((await createSigner(key.jwks)).stdout).toContain(key.kid);
  expect(await runCliJson('signers', 'update', 'cli', '--domain', 'example.net')).toMatchObject({
    domains: ['example.net'],
    keys: [{ kid: key.kid }],
  });
  await runCommand('signers', 'delete', 'cli');
  expect((await runCommand('signers')).stdout).not.toContain(key.kid);
});

test('search finds an agent after approve, but not after suspend', async () => {
  await rollcall.admin.post('/rules', { name: 'review', type: 'require-approval' });
  await rollcall.admin.register({
    card: buildCard('pending', { skills: ['translate-documents'] }),
  });
  const [{ digest }] = await runCliJson('approve');
  expect((await runCommand('approve', 'pending', '--digest', digest)).stdout).toBe(
    'Approved the card. pending is healthy.\n',
  );
  expect((await runCommand('search', 'translating', 'a', 'document')).stdout).toMatch(
    /\n\d\.\d\d +pending +healthy/,
  );

  expect((await runCliJson('suspend', 'pending', '--reason', 'Under review')).reason).toBe(
    'suspended',
  );
  expect((await runCommand('search', 'translating')).code).toBe(3);
  expect((await runCliJson('suspend', 'pending', '--undo')).status).toBe('healthy');
});
